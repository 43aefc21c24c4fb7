#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "expr/hit_decoder.h"
#include "format/event.h"

namespace weft {

// What the words in a value site's events mean.
struct ValueLayout {
  struct Word {
    FieldType type = FieldType::kUnsigned;
    uint8_t unused_bits = 0;  // the high ones
    uint16_t longest = 0;     // in bytes; a longer string is cut
    bool is_pointee = false;  // as each string is
  };

  std::vector<Word> words;
  uint32_t value_slots = 0;  // more than the words need, if strings have lengths
  bool has_pointees = false;
  EventKind kind;  // with a field for each word; those of pointees, and no others, are nullable

  // In place of the words, for a site with a fetch program.
  std::shared_ptr<const HitDecoder> decoder;
  std::optional<uint16_t> registers_offset;  // if its hits have stacks
};

}  // namespace weft
