// Tells an indirect tail call from a switch or a computed goto.
#pragma once

#include "patch/x86_64/body.h"

namespace weft::patch {

// Marks the tail calls as exits, and refuses the function if one is in doubt. Returns false if a
// jump may go to an instruction of the function's that is not pinned.
bool ClassifyIndirectJumps(Body& body);

}  // namespace weft::patch
