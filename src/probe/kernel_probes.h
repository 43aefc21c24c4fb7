// Resolves the probes in the running kernel.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "probe/trap_site.h"

namespace weft {

// The image that is named, or else that of the debug package. Null if there is none.
Result<std::shared_ptr<const Binary>> FindKernelImage(
    const std::string& named, const std::vector<std::string>& debug_directories);

// A kretprobe runs after the function has left, at no address of its own.
Result<std::vector<FunctionExit>> KernelExits(uint64_t entry);

// All of them, or none. Without an image there are only functions and registers.
Result<std::vector<TrapSite>> ResolveKernelProbes(const ProbeOptions& options,
                                                  const std::shared_ptr<const Binary>& image,
                                                  std::vector<Gap>& gaps);

}  // namespace weft
