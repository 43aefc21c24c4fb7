#include "sample/ring_set.h"

#include "base/units.h"
#include "process/procfs.h"
#include "sample/perf_event.h"

namespace weft {
namespace {

constexpr uint64_t kSmallestUsefulRing = 128 << 10;

// No rings at all if there is not enough memory for them.
Result<RingSet> TryRings(uint64_t size) {
  RingSet set{.size = size};
  perf_event_attr attr = DummyAttr();
  // A wake-up is an interrupt on the target's CPU, so it is only for when a timed drain is late.
  attr.watermark = 1;
  attr.wakeup_watermark = static_cast<uint32_t>(size / 3);
  for (const int cpu : OnlineCpus()) {
    UniqueFd owner = OpenPerfEvent(attr, 0, cpu);
    if (!owner) return ExplainOpenFailure(errno, fmt::format("on CPU {}", cpu));
    Mapping mapping = Mapping::Shared(owner.get(), size + getpagesize());
    if (!mapping && (errno == EPERM || errno == ENOMEM)) return RingSet{};
    if (!mapping) return ExplainOpenFailure(errno, "into a buffer");
    set.rings.push_back({cpu, std::move(owner), PerfRing(std::move(mapping))});
  }
  return set;
}

}  // namespace

Result<RingSet> OpenRings(uint64_t size, bool required) {
  for (;; size /= 2) {
    WEFT_ASSIGN(RingSet set, TryRings(size));
    if (!set.rings.empty()) return set;
    if (required || size <= kSmallestUsefulRing) break;
  }
  return Failure(
      "a buffer of {} for each CPU exceeds your allowance of locked memory; {}, or raise `ulimit "
      "-l`",
      FormatSize(size), required ? "give a smaller --buffer-size" : "end your other recordings");
}

}  // namespace weft
