#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "inject/process_memory.h"
#include "patch/patch_plan.h"

namespace weft {

// A patch's changes to code that no thread is running yet, as a few large writes.
class CodeWriter {
 public:
  // Fails if the code is not what the patch was planned for.
  static Result<CodeWriter> Prepare(const ProcessMemory& memory,
                                    const std::vector<CodeWrite>& writes);

  Status Apply(const ProcessMemory& memory) const;

 private:
  struct Stretch {
    uint64_t address;
    std::string bytes;
  };
  std::vector<Stretch> stretches_;
};

}  // namespace weft
