// Counts hits and calls by one of their values, for `weft report --by-value` and `--histogram`.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "analysis/duration_histogram.h"
#include "analysis/event_walk.h"
#include "analysis/number_histogram.h"
#include "analysis/rows.h"
#include "analysis/value_path.h"

namespace weft {

struct ValueRow {
  std::string value;  // the bytes of a composite
  uint64_t count = 0;

  // Of calls.
  uint64_t timed = 0;
  uint64_t total_ns = 0;
  DurationHistogram durations;
};

// One probe, marker, sampled event or function. Its text belongs to the Catalog.
struct ValueGroup {
  static constexpr std::string_view kCallType = "call";

  std::string_view type;
  std::string_view role;  // of a marker
  std::string_view name;
  std::string_view module_path;  // of a function
  uint64_t count = 0;
  std::deque<ValueRow> rows;
  ValueRow other;  // the values that came once there was no room for more rows

  // In a histogram, these have no rows.
  NumberHistogram numbers;
  uint64_t nulls = 0;
};

enum class ValueView : uint8_t { kByValue, kHistogram };

struct ValueReport {
  ValueView view{};
  std::string name;
  std::vector<ValueGroup> groups;  // the most frequent first
};

class ValueSums {
 public:
  static constexpr size_t kMostRowsInGroup = 10'000;

  ValueSums(const Catalog& catalog, ValuePath path, ValueView view);

  bool needs_calls() const { return needs_calls_; }

  void Add(const Event& event) { Count(event); }
  void Add(const ThreadStep& at);

  // Rows are sorted by `order` if they are of calls, and otherwise by count.
  Result<ValueReport> Finish(Column order) &&;

 private:
  static constexpr size_t kMostRows = 50'000;
  static constexpr size_t kMostValueBytes = 32 << 20;
  static constexpr size_t kMostOpenCalls = 1 << 20;

  // Null if it lacks the value, or that has no row.
  ValueRow* Count(const Event& event);
  ValueRow& RowOf(uint32_t group, std::string_view value);

  ValuePath path_;
  ValueView view_;
  bool needs_calls_ = false;
  std::vector<ValueGroup> groups_;
  std::vector<uint32_t> group_of_kind_;
  absl::flat_hash_map<std::pair<uint32_t, std::string_view>, ValueRow*> rows_;
  size_t value_bytes_ = 0;
  absl::flat_hash_map<std::pair<TaskId, uint64_t>, ValueRow*> open_calls_;
};

}  // namespace weft
