#include "trace/thread_stream.h"

#include <gmock/gmock.h>

#include "base/clock.h"
#include "base/mapping.h"
#include "trace/call_writer.h"

namespace weft {
namespace {

// A thread that waits for room in another ring gives up if the heartbeat stops.
TEST(ThreadStream, ShowsProgressBetweenTheBatchesOfALongRing) {
  constexpr uint64_t kBatches = 4;
  constexpr uint64_t kEvents = kBatches * CallBlockEncoder::kLongestSpan;
  constexpr uint64_t kSize = 2 * kEvents * sizeof(RingSlot);
  const Mapping memory = Mapping::Shared(-1, kRingHeaderSize + kSize);
  RingHeader& header = *static_cast<RingHeader*>(memory.data());
  auto* slots = reinterpret_cast<RingSlot*>(static_cast<char*>(memory.data()) + kRingHeaderSize);
  uint64_t now = 1000 * kSecond;
  header.head = header.tail = kSize;
  header.claim_time = now;

  Outbox outbox;
  FunctionNumbers numbers;
  const SiteTable sites;
  const CallFilterOptions filter;
  std::set<uint64_t> read_at_beats;
  StreamContext context{outbox, ValueSorter(sites), TriggerIndex({}, numbers, sites), filter};
  context.code = std::make_shared<ProgramCode>(true);
  ThreadStream stream(
      context, std::make_shared<TracedThread>(TracedThread{std::make_shared<TracedProcess>()}), "");
  context.on_progress = [&] { read_at_beats.insert(stream.bytes_read()); };
  stream.Bind(header, kSize);

  for (uint64_t i = 0; i < kEvents; ++i) {
    slots[i].site = SiteId(1, i % 2 == 0 ? SiteEdge::kEnter : SiteEdge::kReturn);
    slots[i].stamp = Stamp(now += 2, header.head.fetch_add(sizeof(RingSlot)));
  }
  EXPECT_EQ(stream.Drain({{}, now}), kEvents * sizeof(RingSlot));
  EXPECT_GE(read_at_beats.size(), kBatches - 1);
}

}  // namespace
}  // namespace weft
