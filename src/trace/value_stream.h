// Turns one thread's records of value sites into blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "format/value_block.h"
#include "rings/value_record.h"
#include "trace/site_table.h"

namespace weft {

// Adds the bytes that a fetch program has logged, and what fills their last slot.
void AppendFetched(std::span<const uint64_t> payload, std::string& data);

struct HitCounts {
  uint64_t markers = 0;
  uint64_t probes = 0;
};

// What a stream has met besides the events in its block.
struct ValueLeftovers {
  uint64_t garbled = 0;           // records that no site can have written
  std::vector<uint64_t> stacked;  // the records of sites with stacks
};

// Sorts a batch of records by site. The streams of one pump share it.
class ValueSorter {
 public:
  struct Bin {
    const ValueLayout* layout = nullptr;
    size_t plain_size = SIZE_MAX;  // of a payload, while the bin is in use and if that is fixed
    bool is_in_use = false;
    uint32_t place = 0;  // in the block
    std::vector<const uint64_t*> payloads;
  };

  explicit ValueSorter(const SiteTable& table) : table_(table) {}

  // Takes records from `next` on, for as long as the block has room for their sites, and notes them
  // in its timeline. Returns the first that is left.
  const uint64_t* Sort(const uint64_t* next, const uint64_t* end, ValueBlockEncoder& encoder,
                       ValueLeftovers& leftovers);

  // Empties the bins into the block's columns.
  void Pour(ValueBlockEncoder& encoder, HitCounts& counts);

  const SiteTable& table() const { return table_; }

 private:
  // Null if it is left over.
  Bin* BinFor(ValueRecord record, ValueBlockEncoder& encoder, ValueLeftovers& leftovers);
  void PourFetched(const Bin& bin, ValueBlockEncoder& encoder);

  const SiteTable& table_;
  std::vector<Bin> bins_;  // by site; they remember their layouts, which spares the table's lock
  std::vector<uint32_t> in_use_;
  size_t most_decoded_bytes_ = 0;  // that the bins' fetched bytes can become
  std::string fetched_;
};

// It holds next to no memory while it is empty.
class ValueStream {
 public:
  // Takes ValueRecords from the start of `words` until it is full, and returns the rest. There are
  // at most 64 Ki words.
  std::span<const uint64_t> Add(std::span<const uint64_t> words, ValueSorter& sorter);

  bool empty() const { return encoder_ == nullptr; }
  bool full() const { return !empty() && encoder_->full(); }

  // Leaves it empty, which it must not yet be.
  ValueBlock Take();

  HitCounts TakeCounts() { return std::exchange(counts_, {}); }

  // Records that no site can have written, and which were left out.
  uint64_t garbled() const { return leftovers_.garbled; }
  std::vector<uint64_t>& stacked() { return leftovers_.stacked; }

 private:
  std::unique_ptr<ValueBlockEncoder> encoder_;
  ValueLeftovers leftovers_;
  HitCounts counts_;
};

}  // namespace weft
