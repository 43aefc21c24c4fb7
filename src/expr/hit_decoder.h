// Makes values of the bytes that a hit has fetched.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "expr/shape.h"
#include "format/event.h"

namespace weft {

// Immutable, so that threads can share it.
class HitDecoder {
 public:
  // All that is fetched in the shapes has been replaced by kData, within `data_size` bytes.
  HitDecoder(std::vector<Shape> values, size_t data_size);

  size_t data_size() const { return data_size_; }
  size_t field_count() const { return values_.size(); }
  std::vector<Field> Fields() const;

  // In a column of the file.
  size_t MostBytesOf(size_t field) const { return most_bytes_[field]; }
  size_t most_bytes() const { return total_bytes_; }

  // `data` has data_size() bytes. The result may be a view of it, or of `scratch`.
  Value Decode(size_t field, std::string_view data, ByteWriter& scratch) const;

 private:
  std::vector<Shape> values_;
  size_t data_size_;
  std::vector<size_t> most_bytes_;
  size_t total_bytes_ = 0;
};

// All the values of one hit at a time.
class HitValues {
 public:
  // Valid until the next call, and while `data` is.
  std::span<const Value> Decode(const HitDecoder& decoder, std::string_view data);

 private:
  std::vector<Value> values_;
  std::vector<ByteWriter> scratch_;
};

}  // namespace weft
