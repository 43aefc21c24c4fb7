#pragma once

#include <string>
#include <vector>

namespace weft {

// The names, with _2, _3 and so on after any that came before. No other name changes.
std::vector<std::string> DistinctNames(std::vector<std::string> names);

}  // namespace weft
