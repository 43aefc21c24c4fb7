// Turns one thread's records of value sites into blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "format/value_block.h"
#include "trace/marker_table.h"

namespace weft {

// One pump's view of the table, which takes no lock once it has seen a site.
class KnownLayouts {
 public:
  explicit KnownLayouts(const MarkerTable& table) : table_(table) {}

  // Null for a number that no site has.
  const ValueLayout* Of(uint32_t site) {
    return site < known_.size() && known_[site] != nullptr ? known_[site] : Learn(site);
  }

 private:
  const ValueLayout* Learn(uint32_t site);

  const MarkerTable& table_;
  std::vector<const ValueLayout*> known_;
};

// It holds next to no memory while it is empty.
class ValueStream {
 public:
  // Takes ValueRecords from the start of `words` until it is full, and returns the rest.
  std::span<const uint64_t> Add(std::span<const uint64_t> words, KnownLayouts& layouts);

  bool empty() const { return encoder_ == nullptr; }
  bool full() const { return !empty() && encoder_->full(); }

  // Leaves it empty, which it must not yet be.
  ValueBlock Take();

  // Records that no site can have written, and which were left out.
  uint64_t garbled() const { return garbled_; }

 private:
  std::unique_ptr<ValueBlockEncoder> encoder_;
  uint64_t garbled_ = 0;
};

}  // namespace weft
