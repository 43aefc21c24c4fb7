// Why weft may not stop a thread or open its memory.
#pragma once

#include "base/status.h"

namespace weft {

inline Status ProcessHasEnded() { return absl::NotFoundError("it has ended; nothing can be done"); }

// Fails if a debugger holds it.
Status CheckNotDebugged(int tid);

// `error` is the errno of the refusal.
Status ExplainDeniedAccess(int tid, int error);

}  // namespace weft
