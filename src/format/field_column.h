// Writing and reading the column of one field, in an events chunk or a values chunk.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "format/event.h"

namespace weft {

struct ColumnCursor {
  ByteCursor bytes;
  uint64_t previous = 0;

  uint64_t Delta() { return bytes.Delta(previous); }
};

inline void WriteValue(const Field& field, const Value& value, ByteWriter& out,
                       uint64_t& previous) {
  if (field.nullable) {
    const bool present = !std::holds_alternative<std::monostate>(value);
    out.Varint(present ? 1 : 0);
    if (!present) return;
  }
  switch (field.type) {
    case FieldType::kFloat: out.Fixed(std::get<double>(value)); break;
    case FieldType::kComposite:
    case FieldType::kString: out.String(std::get<std::string_view>(value)); break;
    case FieldType::kSigned:
      out.Delta(static_cast<uint64_t>(std::get<int64_t>(value)), previous);
      break;
    default: out.Delta(std::get<uint64_t>(value), previous);
  }
}

// Fails the cursor if the type is not known.
inline Value ReadValue(const Field& field, ColumnCursor& column) {
  if (field.nullable && column.bytes.Varint() == 0) return {};
  switch (field.type) {
    case FieldType::kFloat: return column.bytes.Fixed<double>();
    case FieldType::kComposite:
    case FieldType::kString: return column.bytes.String();
    case FieldType::kSigned: return static_cast<int64_t>(column.Delta());
    case FieldType::kUnsigned:
    case FieldType::kPointer:
    case FieldType::kBool: return column.Delta();
  }
  column.bytes.Fail();
  return {};
}

}  // namespace weft
