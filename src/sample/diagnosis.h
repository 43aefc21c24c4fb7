#pragma once

#include <string>
#include <vector>

namespace weft {

struct Finding {
  std::string feature;
  bool works = false;
  std::string detail;
  std::string remedy;  // if it does not work
};

// Tries each thing that sampling needs, on weft itself.
std::vector<Finding> DiagnoseSampling();

}  // namespace weft
