#include "output/fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

#include "base/clock.h"
#include "base/cpp_names.h"
#include "base/text.h"

namespace weft {
namespace {

constexpr std::string_view kEllipsis = "…";

// Removes one character from `text`, and returns its columns.
size_t TakeColumns(std::string_view& text) {
  const char32_t code_point = TakeCodePoint(text).value_or('?');
  if (code_point < 0x80) return 1;
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  const int columns = wcwidth(static_cast<wchar_t>(code_point));
  uselocale(before);
  return columns < 0 ? 1 : static_cast<size_t>(columns);
}

std::string WithoutAbiMarks(std::string name) {
  for (const std::string_view mark : {"[abi:cxx11]", "__cxx11::"}) {
    for (size_t at = 0; (at = name.find(mark, at)) != std::string::npos;)
      name.erase(at, mark.size());
  }
  return name;
}

}  // namespace

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += TakeColumns(text);
  return width;
}

std::string PadRight(std::string text, size_t width) {
  text.append(width - std::min(width, DisplayWidth(text)), ' ');
  return text;
}

std::string Elide(std::string_view text, size_t width) {
  const size_t whole = DisplayWidth(text);
  if (whole <= width) return std::string(text);
  // The end of a name or a path says more than its start.
  const size_t kept = std::max<size_t>(width, 1) - 1;
  std::string_view head = text.substr(0, 0);
  std::string_view tail = text;
  for (size_t passed = 0; whole - passed > kept - (kept / 3);) {
    passed += TakeColumns(tail);
    if (passed <= kept / 3) head = text.substr(0, text.size() - tail.size());
  }
  return std::string(head).append(kEllipsis).append(tail);
}

std::string ShortenName(std::string_view name, size_t width) {
  if (DisplayWidth(name) <= width) return std::string(name);
  std::string shorter = WithoutAbiMarks(std::string(name));
  if (DisplayWidth(shorter) <= width) return shorter;
  const std::string_view bare = WithoutParameters(shorter);
  if (bare.size() < shorter.size()) {
    shorter = std::string(WithoutReturnType(bare)).append("(").append(kEllipsis).append(")");
  }
  // In Rust's "<T as Trait>::f" the brackets hold the name's most telling part.
  const int shallowest = name.starts_with('<') ? 2 : 1;
  for (int depth = 3; depth >= shallowest && DisplayWidth(shorter) > width; --depth) {
    shorter = CollapseTemplates(shorter, depth, kEllipsis);
  }
  return Elide(shorter, width);
}

void AppendSeconds(uint64_t ns, size_t width, std::string& line) {
  const fmt::format_int whole(ns / kSecond);
  const fmt::format_int part(kSecond + ns % kSecond);  // its leading 1 keeps the zeros
  if (whole.size() < width) line.append(width - whole.size(), ' ');
  line.append(whole.data(), whole.size()).append(1, '.').append(part.data() + 1, part.size() - 1);
}

std::string Indentation(size_t depth) {
  constexpr size_t kLevels = 24;
  const size_t shown = depth % kLevels;
  if (depth == shown) return std::string(2 * shown, ' ');
  return fmt::format("+{} {:{}}", depth - shown, "", 2 * shown);
}

std::vector<std::string> Wrap(std::string_view text, std::optional<size_t> width) {
  std::vector<std::string> lines(1);
  for (const std::string_view word : Split(text, ' ')) {
    std::string& line = lines.back();
    if (line.empty()) {
      line = word;
    } else if (width && DisplayWidth(line) + 1 + DisplayWidth(word) > *width) {
      lines.emplace_back(word);
    } else {
      line.append(" ").append(word);
    }
  }
  return lines;
}

}  // namespace weft
