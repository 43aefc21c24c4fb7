// --min-time, --depth and --within, applied to one thread's events as they are recorded.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "format/call_event.h"

namespace weft {

struct CallFilterOptions {
  uint64_t min_time_ns = 0;
  std::optional<uint64_t> depth;  // counted from the outermost `within` call, if there is one
  std::function<bool(uint32_t function)> within;  // asked once for each function; may be empty
  // Needed if library calls are traced, as each shares a stack pointer with the function it
  // reaches.
  std::function<bool(uint32_t function)> is_library_call;

  bool KeepsAll() const { return min_time_ns == 0 && !depth && !within; }
};

class CallFilter {
 public:
  explicit CallFilter(CallFilterOptions options);
  ~CallFilter();

  // Each appends to `kept`, in time order, the events that are now known to pass.
  void Add(std::span<const CallEvent> events, std::vector<CallEvent>& kept);
  // Before a mark is written.
  void Mark(ThreadMark mark, uint64_t time_ns, std::vector<CallEvent>& kept);
  // Every event before `time_ns` has been added, so calls that are still open may be long enough.
  void Advance(uint64_t time_ns, std::vector<CallEvent>& kept);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
