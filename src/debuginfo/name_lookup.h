// C++'s ways for a name to mean a variable that is neither local nor plainly global.
#pragma once

#include <optional>
#include <string_view>

#include "debuginfo/code_point.h"
#include "debuginfo/types.h"

namespace weft {

// The declaration of a static member or an enumerator of the class itself, and not of a base.
std::optional<Dwarf_Die> FindOwnStatic(const Type& record, std::string_view name);

// The declaration that hides any global of that name at the point: a static member of a class
// around it, an enumerator, a template's parameter, what `using` has brought in, or a variable of
// the function that a lambda is written in.
std::optional<Dwarf_Die> FindNearerVariable(DebugInfo& debug, const CodePoint& point,
                                            std::string_view name);

}  // namespace weft
