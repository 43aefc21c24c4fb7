#include "analysis/duration_histogram.h"

#include <algorithm>
#include <numeric>

namespace weft {

uint64_t DurationHistogram::MiddleOf(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kBucketBits, 1) - 1;
  return ((bucket - (shift << kBucketBits)) << shift) + ((uint64_t{1} << shift) / 2);
}

void DurationHistogram::Widen(size_t bucket) {
  if (counts_.empty()) first_bucket_ = bucket;
  if (bucket < first_bucket_) {
    counts_.insert(counts_.begin(), first_bucket_ - bucket, 0);
    first_bucket_ = bucket;
  } else {
    counts_.resize(bucket - first_bucket_ + 1);
  }
}

uint64_t DurationHistogram::Percentile(uint64_t percent) const {
  const uint64_t count = std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
  const uint64_t rank = (count * percent + 99) / 100;
  if (rank == count) return max_ns_;
  size_t at = 0;
  for (uint64_t seen = counts_[0]; seen < rank;) seen += counts_[++at];
  return std::min(MiddleOf(first_bucket_ + at), max_ns_);
}

}  // namespace weft
