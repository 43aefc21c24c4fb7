#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <numeric>

namespace weft {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string ShellWord(const std::string& word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
  });
  if (plain) return word;
  return fmt::format("'{}'", fmt::join(Split(word, '\''), "'\\''"));
}

}  // namespace

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string_view TakeWord(std::string_view& text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; };
  const auto* start = std::ranges::find_if_not(text, is_space);
  const auto* end = std::find_if(start, text.end(), is_space);
  text = {end, text.end()};
  return {start, end};
}

std::string Hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return hex;
}

std::optional<char32_t> TakeCodePoint(std::string_view& text) {
  const std::string_view start = text;
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > start.size()) return std::nullopt;
  char32_t code_point = lead & (0x7fU >> length);
  for (const char next : start.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return std::nullopt;
    code_point = (code_point << 6) | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
  if (code_point < kSmallestOfLength[length] || code_point > 0x10ffff || surrogate) {
    return std::nullopt;
  }
  text = start.substr(length);
  return code_point;
}

bool IsControl(char32_t code_point) {
  return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
         (code_point >= 0x2028 && code_point <= 0x202e) ||
         (code_point >= 0x2066 && code_point <= 0x2069);
}

std::string Printable(std::string_view text) {
  std::string printable;
  printable.reserve(text.size());
  while (!text.empty()) {
    const std::string_view before = text;
    const std::optional<char32_t> code_point = TakeCodePoint(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (code_point && !IsControl(*code_point)) {
      printable += bytes;
      continue;
    }
    for (const char byte : bytes) printable += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  }
  return printable;
}

std::string ShellWords(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    line += ShellWord(word);
  }
  return line;
}

std::pair<std::string, std::string> CauseAndRemedy(std::string_view message) {
  const size_t split = std::min(message.find("; "), message.size());
  return {std::string(message.substr(0, split)),
          std::string(message.substr(std::min(split + 2, message.size())))};
}

std::string SuggestNearest(std::string_view wanted, const std::vector<std::string>& candidates) {
  const size_t limit = std::max<size_t>(2, wanted.size() / 3);
  std::vector<std::pair<size_t, std::string_view>> near;
  for (const std::string& candidate : candidates) {
    const size_t distance =
        candidate.size() > wanted.size() + limit ? limit + 1 : EditDistance(wanted, candidate);
    if (distance <= limit || (wanted.size() > 2 && candidate.find(wanted) != std::string::npos)) {
      near.emplace_back(distance, candidate);
    }
  }
  std::ranges::sort(near);
  near.erase(std::ranges::unique(near).begin(), near.end());
  std::vector<std::string_view> names;
  for (size_t i = 0; i < near.size() && i < 3; ++i) names.push_back(near[i].second);
  return names.empty() ? "" : fmt::format(" (did you mean {}?)", fmt::join(names, " or "));
}

}  // namespace weft
