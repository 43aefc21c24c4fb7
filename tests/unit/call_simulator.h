// A random program whose calls are known, and the events that tracing it would give.
#pragma once

#include <cstdint>
#include <ostream>
#include <vector>

#include "format/call_event.h"
#include "pairing/call_step.h"

namespace weft::testing {

struct KnownCall {
  uint32_t function = 0;
  uint64_t enter_ns = 0;
  uint64_t duration_ns = 0;
  size_t depth = 0;
  Ending ending{};

  bool operator==(const KnownCall&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const KnownCall& call) {
    return out << "f" << call.function << " at " << call.enter_ns << " for " << call.duration_ns
               << ", depth " << call.depth << ", ending " << static_cast<int>(call.ending);
  }
};

enum class SimulatedStacks : uint8_t { kOne, kCoroutinesElsewhere, kCoroutinesInMain };

struct Simulation {
  static constexpr uint32_t kFunctions = 12;  // numbered from 1
  static constexpr uint32_t kLibraryCall = kFunctions;
  static constexpr size_t kNoCall = SIZE_MAX;

  std::vector<CallEvent> events;
  uint64_t end_ns = 0;           // when the thread exits
  std::vector<KnownCall> calls;  // in order of entry
  std::vector<size_t> callers;
  std::vector<size_t> tail_callers;
};

// With exceptions, tail calls, library calls, stray exits and signals on an alternate stack.
Simulation Simulate(uint32_t seed, SimulatedStacks stacks, int actions = 400);

// What the pairer makes of events, in order of entry.
std::vector<KnownCall> PairAll(const std::vector<CallEvent>& events, uint64_t end_ns);

}  // namespace weft::testing
