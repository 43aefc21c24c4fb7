// The parts of a demangled C++ name. Any other name passes through each of these unchanged.
#pragma once

#include <string>
#include <string_view>

namespace weft {

// "ns::f" of "ns::f(int) const".
std::string_view WithoutParameters(std::string_view demangled);

// "ns::f<int>" of "void ns::f<int>". Only a function template's name has a return type.
std::string_view WithoutReturnType(std::string_view without_parameters);

// "ns::f" of "ns::f<int>" and of "ns::f[abi:cxx11]".
std::string_view WithoutSuffixes(std::string_view without_parameters);

// Puts `mark` for what lies within `depth` or more pairs of angle brackets.
std::string CollapseTemplates(std::string_view name, int depth, std::string_view mark);

}  // namespace weft
