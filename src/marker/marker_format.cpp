#include "marker/marker_format.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace weft {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string_view TakeAnyOf(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

bool TakeCharacter(std::string_view& text, char character) {
  if (!text.starts_with(character)) return false;
  text.remove_prefix(1);
  return true;
}

bool IsNameCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '.' || c == '-' || static_cast<unsigned char>(c) >= 0x80;
}

// The name in `id=`, `id: `, `id = 0x` or `id="`, at the end of the text before a conversion.
std::string_view NameAtEnd(std::string_view text) {
  if (text.ends_with("0x")) text.remove_suffix(2);
  text = text.substr(0, text.find_last_not_of(" \"'([<{#$") + 1);
  if (!text.ends_with('=') && !text.ends_with(':')) return {};
  text.remove_suffix(1);
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  size_t start = text.size();
  while (start > 0 && IsNameCharacter(text[start - 1])) --start;
  text.remove_prefix(start);
  TakeAnyOf(text, ".-");
  return text;
}

std::optional<uint8_t> IntegerSize(std::string_view modifier) {
  if (modifier.empty()) return 4;
  if (modifier == "h") return 2;
  if (modifier == "hh") return 1;
  if (modifier.size() == 1 || modifier == "ll") return 8;
  return std::nullopt;
}

// False if there is no such conversion, or its value cannot be stored.
bool SetType(FormatField& field, std::string_view modifier, char conversion) {
  const auto is_one_of = [&](std::string_view letters) {
    return letters.find(conversion) != std::string_view::npos;
  };
  if (is_one_of("diuoxXbB")) {
    const std::optional<uint8_t> size = IntegerSize(modifier);
    field.type = is_one_of("di") ? FieldType::kSigned : FieldType::kUnsigned;
    field.size = size.value_or(8);
    return size.has_value();
  }
  if (is_one_of("fFeEgGaA")) {
    field.type = FieldType::kFloat;
    return modifier.empty() || modifier == "l";
  }
  if (conversion == 'c') {
    field.type = FieldType::kUnsigned;
    field.size = modifier.empty() ? 1 : 4;
    return modifier.empty() || modifier == "l";
  }
  field.type = conversion == 's' ? FieldType::kString : FieldType::kPointer;
  return is_one_of("sp") && modifier.empty();
}

// `text` starts after the %. `arguments` counts those that have been used.
Result<FormatField> TakeConversion(std::string_view& text, uint32_t& arguments) {
  const std::string_view start = text;
  FormatField field;
  TakeAnyOf(text, "-+ #0'I");
  if (TakeCharacter(text, '*')) ++arguments;
  TakeAnyOf(text, kDigits);
  if (TakeCharacter(text, '.')) {
    if (TakeCharacter(text, '*')) {
      ++arguments;
      field.is_counted = true;
    } else {
      const std::string_view digits = TakeAnyOf(text, kDigits);
      const uint32_t precision =
          digits.empty() ? 0 : ParseInteger<uint32_t>(digits).value_or(UINT32_MAX);
      field.longest = std::min(precision, kLongestMarkerString);
      field.has_precision = precision <= kLongestMarkerString;
    }
  }
  const std::string_view modifier = TakeAnyOf(text, "hlLqjzZt");
  if (text.empty()) return Failure("its format ends within a conversion");
  const char conversion = text.front();
  text.remove_prefix(1);
  if (!SetType(field, modifier, conversion)) {
    return Failure("its format has %{}, which weft does not record",
                   Printable(start.substr(0, start.size() - text.size())));
  }
  if (field.type != FieldType::kString) field = {.type = field.type, .size = field.size};
  field.argument = arguments++;
  return field;
}

// A name that was written is kept by its first holder. Others get argN, or a suffix: id_2.
void MakeNamesUnique(std::vector<FormatField>& fields) {
  absl::flat_hash_set<std::string> taken;
  std::vector<size_t> wanting;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].name.empty() || !taken.insert(fields[i].name).second) wanting.push_back(i);
  }
  for (const size_t i : wanting) {
    std::string& name = fields[i].name;
    const std::string stem = name.empty() ? fmt::format("arg{}", i) : name;
    name = stem;
    for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}_{}", stem, copy);
  }
}

}  // namespace

Result<MarkerFormat> ParseMarkerFormat(std::string_view format) {
  MarkerFormat parsed;
  for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%')) {
    const std::string_view before = format.substr(0, at);
    format.remove_prefix(at + 1);
    if (TakeCharacter(format, '%')) continue;
    WEFT_ASSIGN(FormatField field, TakeConversion(format, parsed.arguments));
    if (parsed.arguments > kMostMarkerValues) {
      return Failure("its format has more than {} values", kMostMarkerValues);
    }
    field.name = NameAtEnd(before);
    parsed.fields.push_back(std::move(field));
  }
  MakeNamesUnique(parsed.fields);
  return parsed;
}

}  // namespace weft
