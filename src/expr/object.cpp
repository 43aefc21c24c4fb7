#include "expr/object.h"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

constexpr uint32_t kWordBits = 64;

// Some of the bits from `at` on, in the low end of the term; `count` becomes how many.
Term SomeBitsOf(const Piece& piece, uint64_t at, uint32_t& count) {
  const auto shifted = [&](const Term& word, uint32_t skipped, uint32_t held) {
    count = std::min(count, held - skipped);
    return Combine(Arithmetic::kShiftRight, word, skipped);
  };
  switch (piece.kind) {
    case Piece::Kind::kMemory: {
      // No wider than the value, as what follows it may be unreadable.
      const uint32_t size = std::bit_floor(std::min<uint32_t>((at % 8 + count + 7) / 8, 8));
      return shifted(Load(Plus(piece.term, at / 8), size, piece.is_safe), at % 8, 8 * size);
    }
    case Piece::Kind::kWord: return at < kWordBits ? shifted(piece.term, at, kWordBits) : nullptr;
    case Piece::Kind::kVector: {
      if (at >= 2 * kWordBits) return nullptr;
      TermNode half = *piece.term;
      half.size = at / kWordBits * 8;
      return shifted(MakeTerm(half), at % kWordBits, kWordBits);
    }
    case Piece::Kind::kBytes:
      if (at / 8 >= piece.bytes.size()) return nullptr;
      return shifted(Constant(static_cast<uint8_t>(piece.bytes[at / 8])), at % 8, 8);
    default: return nullptr;
  }
}

}  // namespace

Object Object::InMemory(Type type, const Term& address, bool is_safe) {
  if (!address) return Missing(std::move(type), kOptimisedOut);
  return {std::move(type), {{.kind = Piece::Kind::kMemory, .term = address, .is_safe = is_safe}}};
}

Object Object::OfWord(Type type, const Term& word) {
  if (!word) return Missing(std::move(type), kOptimisedOut);
  return {std::move(type), {{.kind = Piece::Kind::kWord, .term = word}}};
}

Object Object::Missing(Type type, std::string_view why) {
  return {.type = std::move(type), .why_missing = why};
}

Object Object::Part(Type part_type, uint64_t at_bit, uint32_t field_bits) const {
  return {std::move(part_type), pieces, bit_offset + at_bit, field_bits, why_missing};
}

Term Object::Bits(uint64_t at_bit, uint32_t count) const {
  if (count == 0 || count > kWordBits) return nullptr;
  Term word;
  uint32_t done = 0;
  uint64_t start = 0;
  for (const Piece& piece : pieces) {
    for (uint64_t at = 0; done < count && (at = bit_offset + at_bit + done - start) < piece.bits;) {
      auto taken = static_cast<uint32_t>(std::min<uint64_t>(count - done, piece.bits - at));
      const Term more = SomeBitsOf(piece, at, taken);
      word = done == 0 ? more
                       : Combine(Arithmetic::kOr, Extend(word, done, false),
                                 Combine(Arithmetic::kShiftLeft, more, done));
      if (!word) return nullptr;
      done += taken;
    }
    start += piece.bits;
  }
  return done == count ? word : nullptr;
}

std::optional<std::pair<const Piece*, uint64_t>> Object::SolePiece() const {
  uint64_t at = bit_offset;
  for (const Piece& piece : pieces) {
    if (at < piece.bits) {
      if (bit_size != 0 || at % 8 != 0 || at + (8 * type.size) > piece.bits) break;
      return std::pair(&piece, at / 8);
    }
    at -= piece.bits;
  }
  return std::nullopt;
}

Term Object::Address() const {
  const auto sole = SolePiece();
  return sole && sole->first->kind == Piece::Kind::kMemory ? Plus(sole->first->term, sole->second)
                                                           : nullptr;
}

}  // namespace weft
