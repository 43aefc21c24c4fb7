// Searching code for opcodes without decoding it, which would take a hundred times as long.
#pragma once

#include <emmintrin.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace weft::patch {

// Sixteen consecutive bytes. A comparison gives a bit for each.
class ByteLanes {
 public:
  static constexpr size_t kCount = 16;

  explicit ByteLanes(const char* bytes)
      : lanes_(_mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes))) {}

  unsigned Equal(uint8_t value, uint8_t mask = 0xff) const {
    return _mm_movemask_epi8(
        _mm_cmpeq_epi8(_mm_and_si128(lanes_, Repeated(mask)), Repeated(value)));
  }

 private:
  static __m128i Repeated(uint8_t byte) { return _mm_set1_epi8(static_cast<char>(byte)); }

  __m128i lanes_;
};

// Visits each offset for which `match(bytes, the bytes that follow them)` sets a bit.
template <typename Matcher, typename Visitor>
void ScanBytePairs(std::string_view code, Matcher match, Visitor visit) {
  std::array<char, ByteLanes::kCount + 1> tail{};
  for (size_t offset = 0; offset < code.size(); offset += ByteLanes::kCount) {
    const char* bytes = code.data() + offset;
    unsigned in_code = ~0U;
    if (code.size() - offset < tail.size()) {
      in_code = (1U << code.copy(tail.data(), tail.size(), offset)) - 1;
      bytes = tail.data();
    }
    for (unsigned hits = match(ByteLanes(bytes), ByteLanes(bytes + 1)) & in_code; hits != 0;
         hits &= hits - 1) {
      visit(offset + std::countr_zero(hits));
    }
  }
}

}  // namespace weft::patch
