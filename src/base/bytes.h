// Reading and writing little-endian numbers, LEB128 varints and length-prefixed strings.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace weft {

static_assert(std::endian::native == std::endian::little);

// The bounds-checked way to read bytes from outside. A read past the end gives zero and makes
// ok() false for good, so a parser checks once a record and not once a field.
class ByteCursor {
 public:
  ByteCursor() = default;
  explicit ByteCursor(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  void Fail() {
    ok_ = false;
    rest_ = {};
  }

  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) {
      Fail();
      return {};
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename T>
  T Fixed() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    const std::string_view bytes = Take(sizeof value);
    if (bytes.size() == sizeof value) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

  // Undoes ByteWriter::Delta.
  uint64_t Delta(uint64_t& previous) {
    const uint64_t zigzag = Varint();
    return previous += (zigzag >> 1) ^ (0 - (zigzag & 1));
  }

  // A number of items that follow. Each takes a byte or more, which bounds what it can allocate.
  size_t Count() {
    const uint64_t count = Varint();
    if (count > rest_.size()) Fail();
    return ok_ ? count : 0;
  }

  std::string_view String() { return Take(Varint()); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

class ByteWriter {
 public:
  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  void Clear() { bytes_.clear(); }

  void Append(std::string_view bytes) { bytes_.append(bytes); }

  template <typename T>
  void Fixed(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }

  // Writes value - previous modulo 2^64, zigzag-encoded, and advances `previous`.
  void Delta(uint64_t value, uint64_t& previous) {
    const uint64_t delta = value - previous;
    Varint((delta << 1) ^ (0 - (delta >> 63)));
    previous = value;
  }

  void String(std::string_view text) {
    Varint(text.size());
    Append(text);
  }

 private:
  std::string bytes_;
};

}  // namespace weft
