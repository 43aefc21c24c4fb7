#pragma once

#include "base/status.h"
#include "expr/shape.h"

namespace weft {

// What to show of the condition's value, in order to compare it: a string is an address to a
// number.
Cast CastForCondition(const Condition& condition, const Type& type);

// A term that is not zero when the value, which is not missing, passes. It has no floating-point
// step, as the target may use no vector register.
Result<Term> TestOf(const Condition& condition, const Shape& value);

}  // namespace weft
