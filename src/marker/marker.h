// The markers in a binary: those of <weft/mark.h>, and any other USDT probe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/elf_file.h"
#include "binary/operand.h"
#include "format/event.h"
#include "format/standard_kinds.h"

namespace weft {

// A string is cut after this many bytes, and then ends in an ellipsis.
inline constexpr uint32_t kLongestMarkerString = 256;
inline constexpr size_t kMostMarkerValues = 12;

// An integer is extended from its operand's size as its type says. A float has 4 or 8 bytes. A
// string's operand is its address.
struct MarkerValue {
  std::string name;
  FieldType type = FieldType::kSigned;
  Operand operand;
  bool may_be_wild = false;                 // for a number: the memory that its operand names
  uint32_t longest = kLongestMarkerString;  // for a string: less with a precision, as in %.8s
  bool has_precision = false;               // `longest` is one, so the next byte may be unreadable
  std::optional<Operand> length;  // for %.*s: an int, which is a precision unless negative
};

// One place in the code. Inlining and templates give a marker several.
struct MarkerSite {
  std::string name;  // provider:name; both ends of a span have the same
  MarkerRole role = MarkerRole::kInstant;
  std::string format;  // made up from the operands for a foreign probe
  std::string file;    // empty if not known
  uint32_t line = 0;
  bool is_foreign = false;  // it has no note of weft's

  uint64_t address = 0;    // of its no-op instruction; these two are the file's own
  uint64_t semaphore = 0;  // a 16-bit count of its users, or zero if it has none
  std::vector<MarkerValue> values;
  std::string refusal;  // why it cannot be recorded, if its note shows that: "its ..."
};

// Sorted by address. It reads only the notes, so it is quick for a file that has none.
std::vector<MarkerSite> ReadMarkerSites(const ElfFile& elf);

}  // namespace weft
