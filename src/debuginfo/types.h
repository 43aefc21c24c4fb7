// Types, with their aliases and qualifiers seen through.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "debuginfo/debug_info.h"

namespace weft {

struct Type {
  enum class Kind : uint8_t {
    kVoid,  // or one that weft cannot show
    kSigned,
    kUnsigned,
    kBool,
    kFloat,
    kEnum,
    kPointer,
    kReference,
    kArray,
    kRecord,  // a struct, a class or a union
  };

  bool IsInteger() const {
    return kind >= Kind::kSigned && kind <= Kind::kEnum && kind != Kind::kFloat;
  }
  bool IsAddress() const { return kind == Kind::kPointer || kind == Kind::kReference; }

  Kind kind = Kind::kVoid;
  uint64_t size = 0;  // zero if it is not known
  bool is_signed = false;
  bool is_character = false;  // as opposed to a byte, such as uint8_t
  Dwarf_Die die{};
  std::shared_ptr<const Type> element;  // of an array, or what a pointer points at
  std::optional<uint64_t> count;        // of an array, if that is fixed
};

Type IntegerType(uint64_t size, bool is_signed);
Type PointerTo(Type target);

// Of a variable, a member, or what a function returns.
Type TypeOf(Dwarf_Die die);

bool ReturnsValue(Dwarf_Die function);

// As the source would write it.
std::string TypeNameOf(Dwarf_Die die);

// A record that its unit only declares is sought in the others, which must agree on it.
Type Complete(Type type, DebugInfo& debug);

struct Member {
  std::string_view name;  // empty for a base class and for an anonymous union or struct
  Dwarf_Die die{};
  std::optional<uint64_t> bit_offset;  // nothing for a virtual base
  uint32_t bit_size = 0;               // of a bit field
  bool is_artificial = false;
};

// Without the static ones.
std::vector<Member> MembersOf(const Type& record);

// The values are cut to the enum's size.
using Enumerators = std::vector<std::pair<uint64_t, std::string>>;
Enumerators EnumeratorsOf(const Type& type);

}  // namespace weft
