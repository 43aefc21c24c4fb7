// A variable, or a part of one: its type, and where each of its bits is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "debuginfo/types.h"
#include "expr/term.h"

namespace weft {

struct Piece {
  enum class Kind : uint8_t {
    kMissing,
    kMemory,    // at `term`
    kWord,      // the low bits of `term`
    kVector,    // the register `term`, of 16 bytes
    kBytes,     // a constant
    kImplicit,  // a pointer that is gone, though `target` is not
  };
  static constexpr uint64_t kAllTheRest = uint64_t{1} << 40;

  Kind kind = Kind::kMissing;
  uint64_t bits = kAllTheRest;
  Term term;
  bool is_safe = false;
  std::string bytes;
  Dwarf_Die target{};
  int64_t target_offset = 0;
};

inline constexpr std::string_view kOptimisedOut = "is optimised out";

struct Object {
  static Object InMemory(Type type, const Term& address, bool is_safe = false);
  static Object OfWord(Type type, const Term& word);
  static Object Missing(Type type, std::string_view why);

  // Of the same pieces.
  Object Part(Type part_type, uint64_t at_bit, uint32_t field_bits = 0) const;

  // Up to 64. The bits above them may be anything.
  Term Bits(uint64_t at_bit, uint32_t count) const;

  uint32_t scalar_bits() const { return bit_size != 0 ? bit_size : 8 * type.size; }

  // Extended as its type says.
  Term Integer() const { return Extend(Bits(0, scalar_bits()), scalar_bits(), type.is_signed); }

  // The piece that holds all of it, and its first byte in that.
  std::optional<std::pair<const Piece*, uint64_t>> SolePiece() const;

  // Null unless all of it is in one stretch of memory.
  Term Address() const;

  Type type;
  std::vector<Piece> pieces;
  uint64_t bit_offset = 0;                       // in the pieces
  uint32_t bit_size = 0;                         // of a bit field
  std::string_view why_missing = kOptimisedOut;  // reads on from its name
};

}  // namespace weft
