#include "format/gap.h"

#include <algorithm>

namespace weft {

void GapList::Add(const Gap& gap) {
  if (gap.count == 0) return;
  const auto [position, added] =
      positions_.try_emplace({gap.kind, gap.detail, gap.tid}, gaps_.size());
  if (added) {
    gaps_.push_back(gap);
    return;
  }
  Gap& sum = gaps_[position->second];
  sum.count += gap.count;
  if (sum.time && gap.time) {
    sum.time = {std::min(sum.time->from_ns, gap.time->from_ns),
                std::max(sum.time->to_ns, gap.time->to_ns)};
  } else {
    sum.time.reset();
  }
}

}  // namespace weft
