#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

namespace weft {

// Writes what ByteWriter does, for loops in which a string's test for each byte would show.
class GrowingColumn {
 public:
  // It adds the memory that it takes to `allocated`.
  explicit GrowingColumn(size_t& allocated) : allocated_(&allocated) {}

  std::string_view bytes() const { return {start_.get(), next_}; }

  void Varint(uint64_t value) {
    char* next = RoomFor(kLongestVarint);
    for (; value >= 0x80; value >>= 7) *next++ = static_cast<char>(value | 0x80);
    *next = static_cast<char>(value);
    next_ = next + 1;
  }

  void Delta(uint64_t value) {
    const uint64_t delta = value - previous_;
    previous_ = value;
    Varint((delta << 1) ^ (0 - (delta >> 63)));
  }

  void Append(const void* bytes, size_t size) {
    if (size == 0) return;
    std::memcpy(RoomFor(size), bytes, size);
    next_ += size;
  }

 private:
  static constexpr size_t kLongestVarint = 10;

  char* RoomFor(size_t size) {
    if (static_cast<size_t>(end_ - next_) < size) [[unlikely]]
      Grow(size);
    return next_;
  }

  [[gnu::noinline]] void Grow(size_t more) {
    const std::string_view old = bytes();
    const size_t capacity = 2 * (old.size() + more);
    *allocated_ += capacity - (end_ - start_.get());
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would fill it.
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    next_ = std::ranges::copy(old, larger.get()).out;
    end_ = larger.get() + capacity;
    start_ = std::move(larger);
  }

  char* next_ = nullptr;
  char* end_ = nullptr;
  uint64_t previous_ = 0;
  std::unique_ptr<char[]> start_;  // NOLINT(modernize-avoid-c-arrays)
  size_t* allocated_;
};

}  // namespace weft
