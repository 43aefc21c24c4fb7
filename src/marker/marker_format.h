// A marker's printf format, as a list of named and typed fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "marker/marker.h"

namespace weft {

struct FormatField {
  std::string name;  // unique in its format
  FieldType type = FieldType::kSigned;
  uint8_t size = 8;  // of an integer, in bytes, by its length modifier
  uint32_t longest = kLongestMarkerString;
  bool has_precision = false;
  uint32_t argument = 0;
  bool is_counted = false;  // a %.*s: the argument before is its greatest length
};

struct MarkerFormat {
  std::vector<FormatField> fields;
  uint32_t arguments = 0;  // more than the fields if a width or a precision is a *
};

// A failure's message is a refusal: "its format ...".
Result<MarkerFormat> ParseMarkerFormat(std::string_view format);

}  // namespace weft
