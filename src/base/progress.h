#pragma once

#include <functional>
#include <string_view>

namespace weft {

// Called often during long work, with what is being done and the finished fraction.
using Progress = std::function<void(std::string_view activity, double fraction)>;

}  // namespace weft
