#pragma once

#include <functional>
#include <string_view>

namespace weft {

// Called often during long work, with what is being done and the finished fraction.
// Returns false if the user wants the rest skipped.
using Progress = std::function<bool(std::string_view activity, double fraction)>;

}  // namespace weft
