#include "base/units.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/clock.h"
#include "base/text.h"

namespace weft {
namespace {

struct Unit {
  std::string_view suffix;
  uint64_t scale;
};

constexpr std::array<Unit, 6> kDurationUnits = {{{"ns", 1},
                                                 {"us", kMicrosecond},
                                                 {"ms", kMillisecond},
                                                 {"s", kSecond},
                                                 {"m", 60 * kSecond},
                                                 {"h", 3600 * kSecond}}};
constexpr std::array<Unit, 7> kSizeUnits = {{{"", 1},
                                             {"K", 1 << 10},
                                             {"M", 1 << 20},
                                             {"G", 1 << 30},
                                             {"k", 1 << 10},
                                             {"m", 1 << 20},
                                             {"g", 1 << 30}}};

std::optional<uint64_t> ParseScaled(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  const std::string_view suffix = Trim({end, text.end()});
  if (number == 0 && suffix.empty()) return 0;
  for (const Unit& unit : units) {
    const double scaled = std::round(number * static_cast<double>(unit.scale));
    if (unit.suffix == suffix && scaled < 0x1p62) return static_cast<uint64_t>(scaled);
  }
  return std::nullopt;
}

// Three significant digits, in the largest of `units` that the value reaches.
std::string FormatScaled(uint64_t value, std::span<const Unit> units) {
  size_t index = 0;
  while (index + 1 < units.size() && value >= units[index + 1].scale) ++index;
  const Unit& unit = units[index];
  const double number = static_cast<double>(value) / static_cast<double>(unit.scale);
  int decimals = number < 10 ? 2 : 1;
  if (number >= 100 || value % unit.scale == 0) decimals = 0;
  return fmt::format("{:.{}f} {}", number, decimals, unit.suffix);
}

}  // namespace

Result<uint64_t> ParseDuration(std::string_view text) {
  if (const auto ns = ParseScaled(text, kDurationUnits)) return *ns;
  return Misuse(
      "'{}' is not a duration; write a number and one of ns, us, ms, s, m or h, as in 1.5s", text);
}

Result<uint64_t> ParseSize(std::string_view text) {
  if (const auto bytes = ParseScaled(text, kSizeUnits)) return *bytes;
  return Misuse("'{}' is not a size; write bytes, or a number and K, M or G, as in 32K", text);
}

Result<uint64_t> ParseCount(std::string_view text, uint64_t least, uint64_t most) {
  const auto count = ParseInteger<uint64_t>(Trim(text));
  if (count && *count >= least && *count <= most) return *count;
  return Misuse("'{}' is not allowed here; write a whole number from {} to {}", text, least, most);
}

std::string FormatDuration(uint64_t ns) {
  return FormatScaled(ns, std::span(kDurationUnits).first(4));
}

std::string FormatSize(uint64_t bytes) {
  constexpr std::array<Unit, 4> kUnits = {
      {{"B", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}}};
  return FormatScaled(bytes, kUnits);
}

std::string FormatCount(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string Plural(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", FormatCount(count), noun, count == 1 ? "" : "s");
}

}  // namespace weft
