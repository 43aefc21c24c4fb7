#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "format/event.h"
#include "output/printer.h"

namespace weft {

// What a JSON number cannot hold exactly becomes a string. A malformed composite is null.
void AppendJsonValue(const Field& field, const Value& value, std::string& out);

inline constexpr std::string_view kReplacementCharacter = "\ufffd";

// With that character for each stray byte, as in JSON.
std::string ValidUtf8(std::string_view text);

// Writes JSON as it goes. Any bytes give valid JSON, with no character in it that steers a
// terminal.
class JsonWriter {
 public:
  explicit JsonWriter(Printer& out) : out_(out) {}

  void BeginObject() { Open("{"); }
  void EndObject() { Close("}"); }
  void BeginArray() { Open("["); }
  void EndArray() { Close("]"); }

  // After a whole top-level value.
  void EndLine();

  JsonWriter& Key(std::string_view key);

  void String(std::string_view text);
  void Strings(const std::vector<std::string>& texts);
  void Bool(bool value) { Literal(value ? "true" : "false"); }
  void Null() { Literal("null"); }
  void Number(std::integral auto value) { Literal(fmt::format_int(value).c_str()); }

  void FieldValue(const Field& field, const Value& value);

 private:
  void Open(std::string_view bracket);
  void Close(std::string_view bracket);
  void Literal(std::string_view text);

  Printer& out_;
  bool after_value_ = false;
  std::string quoted_;
};

}  // namespace weft
