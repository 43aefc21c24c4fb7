// Decides on the sites of one function, and adds its stub and its patches to a plan.
#pragma once

#include <cstdint>
#include <vector>

#include "patch/patch_plan.h"
#include "patch/stub_image.h"
#include "patch/x86_64/body.h"
#include "patch/x86_64/imports.h"

namespace weft::patch {

struct PlanContents {
  StubImage image;
  std::vector<Refusal> refused_functions;
  std::vector<Refusal> refused_import_calls;
  std::vector<Hook> refused_hooks;

  void RefuseFunction(uint32_t index, std::string_view reason) {
    refused_functions.emplace_back(Refusal{.index = index}).reason = reason;
  }
  void RefuseImportCall(uint32_t index, std::string_view reason) {
    refused_import_calls.emplace_back(Refusal{.index = index}).reason = reason;
  }
};

struct FunctionRequest {
  uint32_t function = kNoIndex;  // if it is itself to be traced
  std::vector<Hook> hooks;
  std::vector<ImportUse> imports;
  uint32_t first_import = 0;  // the number of import 0, counting functions from zero
};

void PlanFunction(const Body& body, const FunctionRequest& request, PlanContents& plan);

}  // namespace weft::patch
