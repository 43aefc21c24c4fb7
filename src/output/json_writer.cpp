#include "output/json_writer.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "format/composite.h"
#include "output/field_names.h"

namespace weft {
namespace {

constexpr int64_t kLargestExactInteger = int64_t{1} << 53;

bool IsPlainInJson(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  while (true) {
    const size_t plain = std::ranges::find_if_not(text, IsPlainInJson) - text.begin();
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const std::string_view before = text;
    const std::optional<char32_t> code_point = TakeCodePoint(text);
    if (code_point && !IsControl(*code_point)) {
      if (*code_point < 0x80) out += '\\';
      out += before.substr(0, before.size() - text.size());
    } else {
      out += fmt::format("\\u{:04x}", static_cast<uint32_t>(code_point.value_or(0xfffd)));
    }
  }
  out += '"';
}

void AppendJsonInteger(std::integral auto number, std::string& out) {
  const bool exact = std::cmp_greater_equal(number, -kLargestExactInteger) &&
                     std::cmp_less_equal(number, kLargestExactInteger);
  const fmt::format_int digits(number);
  if (!exact) out += '"';
  out.append(digits.data(), digits.size());
  if (!exact) out += '"';
}

void AppendJsonReal(double real, std::string& out) {
  if (std::isnan(real)) return AppendJsonString("NaN", out);
  if (std::isinf(real)) return AppendJsonString(real > 0 ? "Infinity" : "-Infinity", out);
  fmt::format_to(std::back_inserter(out), FMT_COMPILE("{}"), real);
}

void AppendJsonScalar(FieldType type, const Value& value, std::string& out) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return AppendJsonString(*text, out);
  if (const auto* real = std::get_if<double>(&value)) return AppendJsonReal(*real, out);
  if (const auto* number = std::get_if<int64_t>(&value)) return AppendJsonInteger(*number, out);
  const auto* number = std::get_if<uint64_t>(&value);
  if (number == nullptr) {
    out += "null";
  } else if (type == FieldType::kBool) {
    out += *number != 0 ? "true" : "false";
  } else if (type == FieldType::kPointer) {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("\"{:#x}\""), *number);
  } else {
    AppendJsonInteger(*number, out);
  }
}

// A struct or an array whose members are being written.
struct OpenComposite {
  bool is_record = false;
  size_t count = 0;
  size_t begun = 0;
  std::vector<std::string> keys;
  std::vector<size_t> starts;  // of a struct's members, in the output
};

// Keys go in last, as it takes all of them to make them distinct.
void CloseJsonComposite(OpenComposite open, std::string& out) {
  if (!open.keys.empty()) {
    const std::vector<std::string> keys = DistinctNames(std::move(open.keys));
    open.starts.push_back(out.size());
    std::string members;
    for (size_t i = 0; i < keys.size(); ++i) {
      AppendJsonString(keys[i], members);
      members.append(":").append(out, open.starts[i], open.starts[i + 1] - open.starts[i]);
    }
    out.resize(open.starts.front());
    out += members;
  }
  out += open.is_record ? '}' : ']';
}

// False if the bytes are malformed.
bool AppendJsonComposite(ByteCursor in, std::string& out) {
  std::vector<OpenComposite> open;
  while (in.ok()) {
    const CompositeItem item = ReadCompositeItem(in);
    if (item.is_scalar()) {
      AppendJsonScalar(item.type, item.value, out);
    } else {
      if (open.size() == kDeepestComposite) return false;
      open.push_back({.is_record = item.tag == CompositeTag::kRecord, .count = item.count});
      out += open.back().is_record ? '{' : '[';
    }
    for (; !open.empty() && open.back().begun == open.back().count; open.pop_back()) {
      CloseJsonComposite(std::move(open.back()), out);
    }
    if (open.empty()) break;
    OpenComposite& inner = open.back();
    if (inner.begun++ > 0) out += ',';
    if (inner.is_record) {
      inner.keys.push_back(ValidUtf8(in.String()));
      inner.starts.push_back(out.size());
    }
  }
  return in.ok() && in.empty();
}

}  // namespace

void AppendJsonValue(const Field& field, const Value& value, std::string& out) {
  const auto* bytes = std::get_if<std::string_view>(&value);
  if (field.type != FieldType::kComposite || bytes == nullptr) {
    return AppendJsonScalar(field.type, value, out);
  }
  const size_t start = out.size();
  if (AppendJsonComposite(ByteCursor(*bytes), out)) return;
  out.resize(start);
  out += "null";
}

std::string ValidUtf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::string_view before = text;
    const bool sound = TakeCodePoint(text).has_value();
    valid += sound ? before.substr(0, before.size() - text.size()) : kReplacementCharacter;
  }
  return valid;
}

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
  quoted_.clear();
  AppendJsonString(text, quoted_);
  Literal(quoted_);
}

void JsonWriter::Strings(const std::vector<std::string>& texts) {
  BeginArray();
  for (const std::string& text : texts) String(text);
  EndArray();
}

void JsonWriter::FieldValue(const Field& field, const Value& value) {
  quoted_.clear();
  AppendJsonValue(field, value, quoted_);
  Literal(quoted_);
}

}  // namespace weft
