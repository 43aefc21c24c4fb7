// Words what the plans for one module refuse, each thing once however often it is planned.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "format/gap.h"
#include "marker/marker.h"
#include "patch/planner.h"

namespace weft {

class RefusalLog {
 public:
  explicit RefusalLog(std::string path) : path_(std::move(path)) {}

  // Of functions, library calls and hooks.
  std::vector<Gap> NewGaps(Planner& planner, const PatchPlan& plan);

  // Of the chosen sites.
  std::vector<Gap> NewGaps(const std::vector<MarkerSite>& sites,
                           const std::vector<uint32_t>& chosen);

  // How many of these it has seen refused.
  size_t CountFunctions(const std::vector<uint32_t>& indexes) const {
    return std::ranges::count_if(indexes, [&](uint32_t i) { return functions_.contains(i); });
  }

 private:
  std::string path_;
  std::set<uint32_t> functions_;
  std::set<uint32_t> imports_;
  std::set<uint64_t> hooks_;
  std::set<uint32_t> sites_;
};

}  // namespace weft
