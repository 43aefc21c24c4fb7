#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"

namespace weft {

// The kernel's limit: a record's size must fit 16 bits.
inline constexpr uint64_t kLargestStackCopy = 65528;
inline constexpr uint64_t kDefaultStackCopy = 32 << 10;

struct SampleOptions {
  void Declare(Options& options);

  bool requested = false;
  std::vector<std::string> events;
  std::optional<uint64_t> frequency;
  std::optional<uint64_t> period;
  std::optional<uint64_t> buffer_size;
  std::optional<uint64_t> stack_size;
  bool off_cpu = false;
  bool lazy = false;
  uint64_t spool_size = 1 << 30;
};

}  // namespace weft
