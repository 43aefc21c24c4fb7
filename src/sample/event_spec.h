// The names of the things that can be sampled.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace weft {

// The part of a perf_event_attr that an event's name decides.
struct EventSpec {
  std::string name;
  uint32_t type = 0;
  uint64_t config = 0;
  uint64_t config1 = 0;
  uint64_t config2 = 0;
  bool user = true;
  bool kernel = true;
  unsigned precision = 0;

  bool IsSoftware() const;
  bool IsClock() const;
  // Whether its samples follow CPU time.
  bool MeasuresTime() const;
  bool HappensOnlyInKernel() const;
};

// A common name, rHEX or a libpfm4 name, with :u, :k or :p after it as in perf.
Result<EventSpec> ParseEvent(std::string_view text);

struct EventDescription {
  std::string name;
  std::string origin;  // "hardware", "software" or "libpfm4"
  std::string description;
};

std::vector<EventDescription> DescribeEvents();

}  // namespace weft
