// What weft ctl asks of a recorder. On the wire it is words that each end in a NUL: the protocol's
// name, a verb, any number of KEY=VALUE, and an empty one.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace weft {

inline constexpr std::string_view kControlProtocol = "weft-ctl-1";
inline constexpr size_t kLongestRequest = 64 << 10;
inline constexpr size_t kMostRequestArguments = 256;

struct ControlRequest {
  struct Argument {
    std::string key;
    std::string value;

    bool operator==(const Argument&) const = default;
  };

  std::string verb;
  std::vector<Argument> arguments;

  bool operator==(const ControlRequest&) const = default;
};

std::string EncodeRequest(const ControlRequest& request);

// Of all that a client has sent so far. Nothing while more bytes could still make it a request.
Result<std::optional<ControlRequest>> ParseRequest(std::string_view bytes);

}  // namespace weft
