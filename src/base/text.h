// Splitting and parsing text, and making outside text safe to show.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

std::string_view Trim(std::string_view text);

// Keeps empty pieces, so "a,,b" has three.
std::vector<std::string_view> Split(std::string_view text, char separator);

// Removes the next whitespace-separated word from `text` and returns it.
std::string_view TakeWord(std::string_view& text);

// The whole text must be the number.
template <typename T>
std::optional<T> ParseInteger(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::string Hex(std::string_view bytes);

// Removes one UTF-8 character from non-empty `text`; or one byte, and returns nothing, if invalid.
std::optional<char32_t> TakeCodePoint(std::string_view& text);

// True for characters that steer a terminal or reorder the text around them.
bool IsControl(char32_t code_point);

// Valid UTF-8 on one line: control characters and stray bytes become \xNN.
std::string Printable(std::string_view text);

// The words as they would be typed in a shell.
std::string ShellWords(const std::vector<std::string>& words);

// The two halves of a message.
std::pair<std::string, std::string> CauseAndRemedy(std::string_view message);

// " (did you mean a or b?)" for the candidates that are close to `wanted`; empty if none is.
std::string SuggestNearest(std::string_view wanted, const std::vector<std::string>& candidates);

}  // namespace weft
