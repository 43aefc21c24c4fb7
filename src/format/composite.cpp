#include "format/composite.h"

#include "format/field_column.h"

namespace weft {

void CompositeWriter::Scalar(FieldType type, const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return out_.Fixed(CompositeTag::kNull);
  out_.Fixed(type);
  uint64_t zero = 0;
  WriteValue({.type = type}, value, out_, zero);
}

CompositeItem ReadCompositeItem(ByteCursor& in) {
  CompositeItem item{.tag = in.Fixed<CompositeTag>()};
  if (!item.is_scalar()) {
    item.count = in.Count();
  } else if (item.tag != CompositeTag::kNull) {
    item.type = static_cast<FieldType>(item.tag);
    if (item.type == FieldType::kComposite) in.Fail();
    ColumnCursor column{in};
    item.value = ReadValue({.type = item.type}, column);
    in = column.bytes;
  }
  return in.ok() ? item : CompositeItem{};
}

}  // namespace weft
