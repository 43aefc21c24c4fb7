// Which variable a name means at a point in the code.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "debuginfo/code_point.h"

namespace weft {

struct Variable {
  std::string name;  // empty for an unnamed parameter
  Dwarf_Die die{};
  bool is_parameter = false;
};

// In the order of the declaration, with those that were optimised away altogether.
std::vector<Variable> ParametersOf(Dwarf_Die function);

// Parameters, and then locals from the outermost block in. One that another hides is left out.
std::vector<Variable> VariablesAt(const CodePoint& point);

// gcc can mark a statement outside the block that it is in. This finds a variable of the function's
// other blocks whose own list of locations covers the point, if there is just one.
std::optional<Variable> FindStrayVariable(const CodePoint& point, std::string_view name);

// `name` may be qualified; if not, the namespaces and classes around the point are tried too. A
// definition is preferred, but what another module defines has only a declaration.
std::optional<Dwarf_Die> FindGlobal(DebugInfo& debug, const CodePoint& point,
                                    std::string_view name);

// The declaration itself if there is none.
Dwarf_Die DefinitionOf(DebugInfo& debug, const CodePoint& point, Dwarf_Die declaration);

// Those of the point's unit, for a message that offers the nearest.
std::vector<std::string> ListGlobalNames(const CodePoint& point);

}  // namespace weft
