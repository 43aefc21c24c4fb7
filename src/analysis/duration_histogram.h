#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace weft {

// Percentiles to within 1%, in memory that follows the spread of the values and not their number.
class DurationHistogram {
 public:
  void Add(uint64_t ns) {
    if (ns > max_ns_) [[unlikely]]
      max_ns_ = ns;
    const size_t bucket = BucketOf(ns);
    if (bucket - first_bucket_ >= counts_.size()) [[unlikely]]
      Widen(bucket);
    ++counts_[bucket - first_bucket_];
  }

  uint64_t max_ns() const { return max_ns_; }

  // The least value that `percent` of them do not exceed. Zero if there are none.
  uint64_t Percentile(uint64_t percent) const;

 private:
  // Each doubling has 64 buckets, whose middles are at most 1/128 off.
  static constexpr int kBucketBits = 6;

  static size_t BucketOf(uint64_t ns) {
    const int shift = std::bit_width(ns | (1 << kBucketBits)) - (kBucketBits + 1);
    return (static_cast<size_t>(shift) << kBucketBits) + (ns >> shift);
  }
  static uint64_t MiddleOf(size_t bucket);
  void Widen(size_t bucket);

  uint64_t max_ns_ = 0;
  size_t first_bucket_ = 0;
  std::vector<uint64_t> counts_;
};

}  // namespace weft
