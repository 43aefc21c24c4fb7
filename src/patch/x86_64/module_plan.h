// Plans all that is requested of a module's functions, on two threads if that is much.
#pragma once

#include <cstdint>
#include <vector>

#include "patch/x86_64/function_plan.h"

namespace weft::patch {

struct ImportRequest {
  const Imports* imports = nullptr;  // null if none is wanted
  std::vector<bool> wanted;
  uint32_t first_number = 0;
};

// It sets the range of `requests` itself.
void PlanModule(Layout& layout, Requests requests, const ImportRequest& imports,
                PlanContents& plan);

}  // namespace weft::patch
