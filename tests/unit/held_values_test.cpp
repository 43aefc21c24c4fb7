#include "trace/held_values.h"

#include <gmock/gmock.h>

#include "format/standard_kinds.h"
#include "rings/value_record.h"

namespace weft {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Calls of one function from one frame, so that only their order tells them apart.
class HeldValuesTest : public ::testing::Test {
 protected:
  static constexpr uint32_t kStackPointer = 0x7000;

  HeldValuesTest() {
    StubSite stub;
    stub.kind.type = kArgumentsType;
    site = sites.Enrol(stub).number;
  }

  void Call(uint64_t argument, uint64_t from_ns, uint64_t to_ns) {
    records.resize(records.size() + ValueRecord::kHeaderWords + 2);
    uint64_t* payload = ValueRecord::Begin(&*(records.end() - 4), from_ns, site, 2);
    payload[0] = kStackPointer;
    payload[1] = argument;
    events.push_back({from_ns, CallSite(1, CallEdge::kEnter), kStackPointer});
    events.push_back({to_ns, CallSite(1, CallEdge::kReturn), kStackPointer});
  }

  static std::vector<uint64_t> ArgumentsIn(std::span<const uint64_t> words) {
    std::vector<uint64_t> arguments;
    for (const uint64_t* at = words.data(); at < words.data() + words.size();) {
      const ValueRecord record(at);
      arguments.push_back(record.payload()[1]);
      at = record.end();
    }
    return arguments;
  }

  SiteTable sites;
  uint32_t site = 0;
  std::vector<uint64_t> records;
  std::vector<CallEvent> events;
};

TEST_F(HeldValuesTest, CallsWithinOneTickKeepTheirOwnArguments) {
  Call(1, 100, 100);
  Call(2, 100, 100);
  Call(3, 100, 110);
  HeldValues held(sites, 0);
  EXPECT_THAT(held.Hold(records, events), IsEmpty());
  EXPECT_THAT(ArgumentsIn(held.Release(events)), ElementsAre(1, 2, 3));
  EXPECT_TRUE(held.empty());
}

TEST_F(HeldValuesTest, ALongCallDoesNotGetTheArgumentsOfABriefOneOfTheSameTick) {
  Call(1, 100, 100);
  Call(2, 100, 900);
  Call(3, 900, 900);
  HeldValues held(sites, 500);
  EXPECT_THAT(held.Hold(records, events), IsEmpty());
  EXPECT_THAT(ArgumentsIn(held.Release(std::span(events).subspan(2, 2))), ElementsAre(2));
  EXPECT_TRUE(held.empty());
}

}  // namespace
}  // namespace weft
