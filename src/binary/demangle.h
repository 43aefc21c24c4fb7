#pragma once

#include <string>
#include <string_view>

namespace weft {

struct DemangledName {
  std::string name;    // for people
  std::string symbol;  // for the linker; empty if the same
};

// C++ and both of Rust's schemes. Any other name stays as it is.
DemangledName Demangle(std::string_view symbol);

}  // namespace weft
