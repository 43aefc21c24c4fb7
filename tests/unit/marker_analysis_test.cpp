// The bounds on memory in reading markers.
#include <gmock/gmock.h>

#include <random>

#include "analysis/event_spool.h"
#include "format/catalog_builder.h"
#include "output/field_names.h"

namespace weft::testing {
namespace {

class MarkerAnalysis : public ::testing::Test {
 protected:
  TaskId AddThread() { return definitions.AddTask({process, 1, "t"}); }
  KindId AddMarker(MarkerRole role, std::vector<Field> fields = {}) {
    return definitions.AddKind(MarkerKind("a:b", role, std::move(fields), "", ""));
  }

  CatalogBuilder definitions;
  ProcessId process = definitions.AddProcess({1, "p"});
};

TEST_F(MarkerAnalysis, OnlyTheOldestOfTooManyOpenSpansAreGivenUp) {
  const TaskId task = AddThread();
  const KindId begin = AddMarker(MarkerRole::kBegin, {{"id"}});
  const KindId end = AddMarker(MarkerRole::kEnd, {{"id"}});
  SpanPairer pairer(definitions.catalog(), {});
  const auto add = [&](KindId kind, uint64_t time_ns, uint64_t id) {
    const Value value = id;
    return pairer.Add({.time_ns = time_ns, .kind = kind, .task = task, .values = {&value, 1}},
                      true);
  };
  constexpr uint64_t kBegun = SpanPairer::kMostOpen + 2;
  for (uint64_t id = 0; id < kBegun; ++id) add(begin, id, id);
  EXPECT_FALSE(add(end, kBegun, 1));
  EXPECT_EQ(add(end, kBegun, 2).value().duration_ns, kBegun - 2);
  EXPECT_EQ(add(end, kBegun, kBegun - 1).value().duration_ns, 1);
}

TEST_F(MarkerAnalysis, TheSpoolGivesEachThreadsEventsBackInOrder) {
  const KindId kind = AddMarker(MarkerRole::kEnd, {{"v"}});
  const std::vector<TaskId> tasks = {AddThread(), AddThread(), AddThread()};
  const std::vector<Value> values = {
      {}, UINT64_MAX, INT64_MIN, -0.5, std::string_view("a\0b", 3), std::string_view()};
  for (const size_t memory : {size_t{1}, size_t{100}, EventSpool::kUsualMemory}) {
    using Seen = std::tuple<uint64_t, size_t, uint64_t>;  // a time, a value and a duration
    std::map<TaskId, std::vector<Seen>> expected;
    std::map<TaskId, std::vector<Seen>> found;
    std::mt19937 random(memory);
    EventSpool spool(definitions.catalog(), memory);
    for (uint64_t time_ns = 0; time_ns < 500; ++time_ns) {
      const size_t value = random() % values.size();
      const Event event{.time_ns = time_ns,
                        .kind = kind,
                        .task = tasks[random() % tasks.size()],
                        .values = {&values[value], 1}};
      const uint64_t duration_ns = random() % 3;
      spool.Add({event, duration_ns > 0 ? std::optional(Span{duration_ns}) : std::nullopt});
      expected[event.task].emplace_back(time_ns, value, duration_ns);
    }
    for (const TaskId task : spool.tasks()) {
      for (EventSpool::Cursor cursor(spool, task); !cursor.done(); cursor.Advance()) {
        const ListedEvent at = cursor.current();
        found[task].emplace_back(at.event.time_ns,
                                 std::ranges::find(values, at.event.values[0]) - values.begin(),
                                 at.span.value_or(Span{}).duration_ns);
      }
    }
    EXPECT_TRUE(spool.status().ok());
    EXPECT_EQ(found, expected) << memory;
  }
}

TEST(FieldNames, RepeatsGetSuffixesThatNoOtherNameHas) {
  EXPECT_THAT(DistinctNames({"a", "a", "a_2", "b", "a", "a_2"}),
              ::testing::ElementsAre("a", "a_3", "a_2", "b", "a_4", "a_2_2"));
}

}  // namespace
}  // namespace weft::testing
