// C++'s ways for a name to mean a variable that is neither local nor plainly global.
#pragma once

#include <optional>
#include <string_view>

#include "debuginfo/code_point.h"
#include "debuginfo/types.h"

namespace weft {

// The declaration of a static member of the class or of a base.
std::optional<Dwarf_Die> FindStaticMember(const Type& record, std::string_view name,
                                          DebugInfo& debug);

// The declaration that hides any global of that name at the point: a static member of a class
// around it, what `using` has brought in, or a variable of the function that a lambda is written
// in.
std::optional<Dwarf_Die> FindNearerVariable(DebugInfo& debug, const CodePoint& point,
                                            std::string_view name);

}  // namespace weft
