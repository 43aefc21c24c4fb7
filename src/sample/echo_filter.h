#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "sample/event_spec.h"

namespace weft {

// A few of the scheduler's tracepoints tell of a thread other than the one that runs, and the
// kernel gives such a hit to the events of both. Returns that other thread.
inline std::optional<int> SubjectOfHit(const EventSpec& event, std::string_view payload) {
  const std::string_view name = event.name;
  if (!name.starts_with("sched:sched_wak") && !name.starts_with("sched:sched_stat_")) return {};
  if (name == "sched:sched_stat_runtime") return {};
  for (const TraceField& field : event.format.fields) {
    if (field.name == "pid") return ByteCursor(field.BytesIn(payload).value_or("")).Fixed<int>();
  }
  return {};
}

// Of hits that come twice in a row on their CPU, tells the second.
class EchoFilter {
 public:
  bool IsEcho(uint32_t cpu, std::string_view payload) {
    std::string& first = unanswered_[cpu];
    const bool is_echo = first == payload;
    first = is_echo ? std::string_view() : payload;
    return is_echo;
  }

 private:
  absl::flat_hash_map<uint32_t, std::string> unanswered_;
};

}  // namespace weft
