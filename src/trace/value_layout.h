#pragma once

#include <cstdint>
#include <vector>

#include "format/event.h"

namespace weft {

// What the words in a value site's events mean.
struct ValueLayout {
  struct Word {
    FieldType type = FieldType::kUnsigned;
    uint8_t unused_bits = 0;  // the high ones
    uint16_t longest = 0;     // a string with more bytes than this is cut
  };

  std::vector<Word> words;
  uint32_t value_slots = 0;  // more than the words need, if strings have lengths
  bool has_strings = false;
  EventKind kind;  // with a field for each word; those of strings, and no others, are nullable
};

}  // namespace weft
