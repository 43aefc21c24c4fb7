#include "control/request.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace weft {
namespace {

Status Malformed(std::string_view why) {
  return Misuse("the request is malformed: {}; use the weft ctl of the recorder's own version",
                why);
}

bool IsKeyword(std::string_view word) {
  constexpr size_t kLongest = 32;
  return !word.empty() && word.size() <= kLongest &&
         std::ranges::all_of(word, [](char c) { return (c >= 'a' && c <= 'z') || c == '-'; });
}

}  // namespace

std::string EncodeRequest(const ControlRequest& request) {
  std::string bytes = std::string(kControlProtocol) + '\0' + request.verb + '\0';
  for (const auto& [key, value] : request.arguments)
    bytes += fmt::format("{}={}{}", key, value, '\0');
  return bytes + '\0';
}

Result<std::optional<ControlRequest>> ParseRequest(std::string_view bytes) {
  const std::string greeting = std::string(kControlProtocol) + '\0';
  if (!greeting.starts_with(bytes.substr(0, greeting.size()))) {
    return Malformed("it is in another protocol");
  }
  if (bytes.size() > kLongestRequest) {
    return Misuse("the request is longer than {}; send fewer patterns at once",
                  FormatSize(kLongestRequest));
  }
  const size_t end = bytes.find(std::string_view("\0\0", 2));
  if (end == std::string_view::npos) return std::nullopt;
  if (end + 2 != bytes.size()) return Malformed("bytes follow its end");
  const std::vector<std::string_view> words = Split(bytes.substr(0, end), '\0');
  if (words.size() < 2 || !IsKeyword(words[1])) return Malformed("it has no verb");
  if (words.size() - 2 > kMostRequestArguments) {
    return Misuse("the request has more than {} arguments; send fewer patterns at once",
                  kMostRequestArguments);
  }
  ControlRequest request{std::string(words[1])};
  for (size_t i = 2; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string_view key = words[i].substr(0, equals);
    if (equals == std::string_view::npos || !IsKeyword(key)) {
      return Malformed("an argument is not KEY=VALUE");
    }
    request.arguments.push_back({std::string(key), std::string(words[i].substr(equals + 1))});
  }
  return request;
}

}  // namespace weft
