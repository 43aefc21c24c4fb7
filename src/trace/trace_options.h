#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "base/pattern.h"

namespace weft {

struct TraceOptions {
  enum class Clock : uint8_t { kAutomatic, kMonotonic };

  void Declare(Options& options);
  bool Requested() const { return whole_executable || libcalls || !calls.empty(); }

  // An option that means nothing without --calls.
  Status Check() const;

  // What the options leave out, for people.
  std::vector<std::string> Filters() const;

  bool whole_executable = false;
  std::vector<Pattern> calls;
  std::vector<Pattern> skip;
  std::vector<Pattern> within;
  bool libcalls = false;
  bool pending = false;
  uint64_t min_time_ns = 0;
  std::optional<uint64_t> depth;
  bool lossy = false;
  std::optional<uint64_t> ring_size;
  Clock clock = Clock::kAutomatic;
};

}  // namespace weft
