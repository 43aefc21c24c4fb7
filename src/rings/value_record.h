#pragma once

#include <cstdint>
#include <span>

#include "runtime/site_abi.h"

namespace weft {

// A view of one event of a value site, as it is copied out of a ring into an array of words.
class ValueRecord {
 public:
  static constexpr size_t kHeaderWords = 2;
  static constexpr size_t kMostWords = kHeaderWords + (size_t{2} * kMostPayloadSlots);

  // Returns where the payload goes.
  static uint64_t* Begin(uint64_t* out, uint64_t time_ns, uint32_t site, uint64_t payload_words) {
    out[0] = time_ns;
    out[1] = (payload_words << 32) | site;
    return out + kHeaderWords;
  }

  explicit ValueRecord(const uint64_t* words) : words_(words) {}

  uint64_t time_ns() const { return words_[0]; }
  uint32_t site() const { return static_cast<uint32_t>(words_[1]); }

  // Two words for each PayloadSlot, as they were before the second was doubled.
  std::span<const uint64_t> payload() const { return {words_ + kHeaderWords, words_[1] >> 32}; }

  // Where the next record starts.
  const uint64_t* end() const { return words_ + kHeaderWords + payload().size(); }

 private:
  const uint64_t* words_;
};

}  // namespace weft
