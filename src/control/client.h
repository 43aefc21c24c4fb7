// One request to one recorder.
#pragma once

#include <cstdint>
#include <optional>

#include "base/unique_fd.h"
#include "control/reply.h"
#include "control/request.h"
#include "control/socket_name.h"

namespace weft {

// The result is empty if the socket is gone, or is not of the user and process that its name
// states. It fails if the socket takes no connection by the deadline, which may be in the past.
Result<UniqueFd> ConnectToRecorder(const SocketName& name, uint64_t deadline_ns);

// A recorder that is stopped is not waited for until the deadline.
Result<ControlReply> AskRecorder(const SocketName& name, const ControlRequest& request,
                                 uint64_t deadline_ns);

}  // namespace weft
