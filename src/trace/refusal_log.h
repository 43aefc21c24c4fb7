// Words what the plans for one module refuse, each thing once however often it is planned.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "format/gap.h"
#include "patch/planner.h"

namespace weft {

class RefusalLog {
 public:
  explicit RefusalLog(std::string path) : path_(std::move(path)) {}

  // Of functions, library calls and hooks.
  std::vector<Gap> NewGaps(Planner& planner, const PatchPlan& plan);

 private:
  std::string path_;
  std::set<uint32_t> functions_;
  std::set<uint32_t> imports_;
  std::set<uint64_t> hooks_;
};

}  // namespace weft
