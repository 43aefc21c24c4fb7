// A recorder's answer: named values and tables, so that a new verb or source needs no new encoding.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/status.h"

namespace weft {

using ReplyValue = std::variant<std::string, uint64_t, bool>;

struct ReplyRow {
  std::vector<std::pair<std::string, ReplyValue>> values;

  // Empty, zero or false if there is no such value.
  template <typename T>
  T Get(std::string_view key) const {
    for (const auto& [name, value] : values) {
      if (name == key && std::holds_alternative<T>(value)) return std::get<T>(value);
    }
    return {};
  }

  bool operator==(const ReplyRow&) const = default;
};

using ReplyTable = std::vector<ReplyRow>;

struct ControlReply {
  ReplyRow fields;
  ReplyRow counts;
  std::list<std::pair<std::string, ReplyTable>> tables;

  // Adds it if it is new. The reference stays valid.
  ReplyTable& Table(std::string_view name);

  bool operator==(const ControlReply&) const = default;
};

std::string EncodeReply(const Result<ControlReply>& reply);

// Nothing unless the bytes are exactly one reply.
std::optional<Result<ControlReply>> DecodeReply(std::string_view bytes);

}  // namespace weft
