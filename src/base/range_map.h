#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace weft {

// Disjoint address ranges. As with mmap, a new range replaces whatever it overlaps.
template <typename T>
class RangeMap {
 public:
  struct Range {
    uint64_t start;
    uint64_t end;
    T value;

    bool Contains(uint64_t address) const { return address - start < end - start; }
  };

  void Assign(uint64_t start, uint64_t end, const T& value) {
    if (start >= end) return;
    const auto first = FirstEndingAfter(start);
    const auto last =
        std::partition_point(first, ranges_.cend(), [&](const Range& r) { return r.start < end; });
    std::vector<Range> pieces;
    if (first != last && first->start < start)
      pieces.push_back({first->start, start, first->value});
    pieces.push_back({start, end, value});
    if (first != last && last[-1].end > end) pieces.push_back({end, last[-1].end, last[-1].value});
    ranges_.insert(ranges_.erase(first, last), pieces.begin(), pieces.end());
  }

  const Range* Find(uint64_t address) const {
    const auto found = FirstEndingAfter(address);
    return found != ranges_.end() && found->start <= address ? &*found : nullptr;
  }

  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  auto FirstEndingAfter(uint64_t address) const {
    return std::partition_point(ranges_.begin(), ranges_.end(),
                                [&](const Range& r) { return r.end <= address; });
  }

  std::vector<Range> ranges_;
};

}  // namespace weft
