#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

namespace weft {

// Writes what ByteWriter does, into room that was made before. As a local, it stays in registers.
struct ColumnPen {
  static constexpr size_t kLongestVarint = 10;

  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) *next++ = static_cast<char>(value | 0x80);
    *next++ = static_cast<char>(value);
  }

  uint64_t StepTo(uint64_t value) {
    const uint64_t delta = value - std::exchange(previous, value);
    return (delta << 1) ^ (0 - (delta >> 63));
  }

  void Delta(uint64_t value) {
    const uint64_t zigzag = StepTo(value);
    if (zigzag >= 0x4000) return Varint(zigzag);
    // With no branch between one byte and two, which values often straddle.
    const uint64_t is_long = (zigzag + 0x3f80) >> 14;
    Fixed(static_cast<uint16_t>(zigzag + (zigzag & 0x3f80) + (is_long << 7)));
    next -= 1 - is_long;
  }

  template <typename T>
  void Fixed(T value) {
    Append(&value, sizeof value);
  }

  void Append(const void* bytes, size_t size) {
    std::memcpy(next, bytes, size);
    next += size;
  }

  char* next = nullptr;
  uint64_t previous = 0;
};

class GrowingColumn {
 public:
  std::string_view bytes() const { return {start_.get(), size_}; }

  // Makes room for that many more. What the pen writes counts once it is handed back.
  ColumnPen Open(size_t most_bytes) {
    if (capacity_ - size_ < most_bytes) Grow(2 * (size_ + most_bytes));
    return {start_.get() + size_, previous_};
  }

  // Returns how many bytes it wrote.
  size_t Close(ColumnPen pen) {
    previous_ = pen.previous;
    const size_t written = pen.next - start_.get() - size_;
    size_ += written;
    return written;
  }

 private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  // A string would fill its new bytes, and always copy its old ones.
  void Grow(size_t capacity) {
    char* old = start_.release();
    void* larger = std::realloc(old, capacity);
    start_.reset(larger == nullptr ? old : static_cast<char*>(larger));
    if (larger == nullptr) throw std::bad_alloc();
    capacity_ = capacity;
  }

  std::unique_ptr<char, Free> start_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  uint64_t previous_ = 0;
};

}  // namespace weft
