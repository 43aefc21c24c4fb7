// The bytes of a field that holds a struct, an array, or a value whose type may vary.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"
#include "format/event.h"

namespace weft {

// Each value starts with one of these. Those below kNull are FieldTypes. They are stored in
// recordings.
enum class CompositeTag : uint8_t { kNull = 16, kRecord = 17, kList = 18 };

inline constexpr int kDeepestComposite = 32;

class CompositeWriter {
 public:
  explicit CompositeWriter(ByteWriter& out) : out_(out) {}

  void Scalar(FieldType type, const Value& value);

  // That many values follow; in a record, each after its Key.
  void Begin(CompositeTag tag, size_t count) {
    out_.Fixed(tag);
    out_.Varint(count);
  }
  void Key(std::string_view name) { out_.String(name); }

 private:
  ByteWriter& out_;
};

// The next value's tag; and the value itself if it is a scalar, or else how many it holds. Bytes
// that make no sense fail the cursor, and read as null.
struct CompositeItem {
  CompositeTag tag = CompositeTag::kNull;
  FieldType type{};
  Value value;
  size_t count = 0;

  bool is_scalar() const { return tag != CompositeTag::kRecord && tag != CompositeTag::kList; }
};
CompositeItem ReadCompositeItem(ByteCursor& in);

}  // namespace weft
