#include "output/json_writer.h"

#include <cmath>

#include "base/text.h"

namespace weft {
namespace {

constexpr int64_t kLargestExactInteger = int64_t{1} << 53;

}  // namespace

void JsonWriter::Literal(std::string_view text) {
  if (std::exchange(after_value_, true)) out_.Write(",");
  out_.Write(text);
}

void JsonWriter::Open(std::string_view bracket) {
  Literal(bracket);
  after_value_ = false;
}

void JsonWriter::Close(std::string_view bracket) {
  out_.Write(bracket);
  after_value_ = true;
}

void JsonWriter::EndLine() {
  out_.Write("\n");
  after_value_ = false;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key);
  out_.Write(":");
  after_value_ = false;
  return *this;
}

void JsonWriter::String(std::string_view text) {
  quoted_.assign(1, '"');
  while (!text.empty()) {
    const char first = text.front();
    if (first >= ' ' && first <= '~') {
      if (first == '"' || first == '\\') quoted_ += '\\';
      quoted_ += first;
      text.remove_prefix(1);
      continue;
    }
    const std::string_view before = text;
    const std::optional<char32_t> code_point = TakeCodePoint(text);
    if (code_point && !IsControl(*code_point)) {
      quoted_ += before.substr(0, before.size() - text.size());
    } else {
      quoted_ += fmt::format("\\u{:04x}", static_cast<uint32_t>(code_point.value_or(0xfffd)));
    }
  }
  Literal(quoted_ += '"');
}

void JsonWriter::Strings(const std::vector<std::string>& texts) {
  BeginArray();
  for (const std::string& text : texts) String(text);
  EndArray();
}

void JsonWriter::FieldValue(const Field& field, const Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return String(*text);
  if (const auto* real = std::get_if<double>(&value)) {
    if (std::isnan(*real)) return String("NaN");
    if (std::isinf(*real)) return String(*real > 0 ? "Infinity" : "-Infinity");
    return Literal(fmt::format("{}", *real));
  }
  if (const auto* number = std::get_if<int64_t>(&value)) {
    const bool exact = *number >= -kLargestExactInteger && *number <= kLargestExactInteger;
    return exact ? Number(*number) : String(std::to_string(*number));
  }
  const auto* number = std::get_if<uint64_t>(&value);
  if (number == nullptr) return Null();
  if (field.type == FieldType::kBool) return Bool(*number != 0);
  if (field.type == FieldType::kPointer) return String(fmt::format("{:#x}", *number));
  return *number <= uint64_t{kLargestExactInteger} ? Number(*number)
                                                   : String(std::to_string(*number));
}

}  // namespace weft
