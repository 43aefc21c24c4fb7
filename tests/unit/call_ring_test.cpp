#include "rings/call_ring.h"

#include <gmock/gmock.h>

#include "base/clock.h"
#include "base/mapping.h"
#include "rings/cycle_counter.h"

namespace weft {
namespace {

// Writes as the runtime does, with ticks that are nanoseconds.
class CallRingTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kSize = 16 << 10;
  static constexpr uint64_t kSlots = kSize / sizeof(RingSlot);

  CallRingTest() {
    header.head = header.tail = kSize;
    header.claim_time = now;
    ring.emplace(header, kSize);
  }

  uint64_t Reserve() { return header.head.fetch_add(sizeof(RingSlot)); }

  RingSlot& SlotAt(uint64_t position) const {
    auto* slots = reinterpret_cast<RingSlot*>(static_cast<char*>(memory.data()) + kRingHeaderSize);
    return slots[position % kSize / sizeof(RingSlot)];
  }

  void Fill(uint64_t position, uint32_t site) {
    SlotAt(position).site = site;
    now += 2;
    SlotAt(position).stamp = Stamp(now, position);
  }

  void Log(uint32_t site, uint64_t times = 1) {
    while (times-- > 0) Fill(Reserve(), site);
  }

  std::vector<uint32_t> Read(bool writer_is_gone = false) {
    std::vector<CallEvent> events(2 * kSlots);
    std::vector<uint64_t> values(ValueRecord::kMostWords);
    batch = ring->Read(events, values, {{}, now, writer_is_gone});
    std::vector<uint32_t> sites;
    sites.reserve(batch.count);
    for (const CallEvent& event : std::span(events).first(batch.count)) {
      EXPECT_GE(event.time_ns, std::exchange(latest, event.time_ns));
      sites.push_back(event.site);
    }
    return sites;
  }

  Mapping memory = Mapping::Shared(-1, kRingHeaderSize + kSize);
  RingHeader& header = *static_cast<RingHeader*>(memory.data());
  uint64_t now = 1000 * kSecond;
  uint64_t latest = 0;
  std::optional<CallRing> ring;
  CallRing::Batch batch;
};

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST_F(CallRingTest, ASlotFromTheLastLapIsNotTakenForANewOne) {
  for (int lap = 0; lap < 3; ++lap) {
    Log(4, kSlots - 1);
    EXPECT_EQ(Read().size(), kSlots - 1);
    const uint64_t position = Reserve();
    EXPECT_THAT(Read(), IsEmpty());
    Fill(position, 5);
    EXPECT_THAT(Read(), ElementsAre(5));
    EXPECT_EQ(header.tail, header.head);
  }
}

TEST_F(CallRingTest, AnInterruptedEventKeepsItsPlace) {
  const uint64_t interrupted = Reserve();
  Log(8), Log(9);
  EXPECT_THAT(Read(), IsEmpty());
  Fill(interrupted, 4);
  EXPECT_THAT(Read(), ElementsAre(4, 8, 9));
  EXPECT_EQ(ring->unfinished(), 0);
}

TEST_F(CallRingTest, ABusyHandlerIsNotHeldUpAndTheEventThatItCutOffIsFoundLater) {
  const uint64_t interrupted = Reserve();
  Log(8, kSlots - 1);
  EXPECT_EQ(Read().size(), kSlots - 1);
  EXPECT_EQ(ring->unfinished(), 1);
  Fill(interrupted, 4);
  EXPECT_THAT(Read(), ElementsAre(4));
  EXPECT_EQ(ring->unfinished(), 0);
}

TEST_F(CallRingTest, AnEventThatWasLappedHalfWrittenIsLostAndNotTakenForAnother) {
  const uint64_t interrupted = Reserve();
  SlotAt(interrupted).site = 4;
  Log(8, kSlots - 1);
  EXPECT_EQ(Read().size(), kSlots - 1);
  Log(12);
  EXPECT_THAT(Read(), ElementsAre(12));
  SlotAt(interrupted).stamp = Stamp(now, interrupted);
  EXPECT_THAT(Read(), IsEmpty());
  EXPECT_EQ(ring->unfinished(), 1);
}

TEST_F(CallRingTest, AnAbandonedSlotIsPassedInTimeAndCounted) {
  Reserve();
  Log(8);
  EXPECT_THAT(Read(), IsEmpty());
  now += kSecond;
  EXPECT_THAT(Read(), ElementsAre(8));
  EXPECT_EQ(ring->unfinished(), 1);
}

TEST_F(CallRingTest, AKilledThreadsLastSlotIsNoLoss) {
  Log(4);
  Reserve();
  EXPECT_THAT(Read(true), ElementsAre(4));
  EXPECT_EQ(ring->unfinished(), 0);
}

TEST_F(CallRingTest, ABatchEndsWhereEventsWereDropped) {
  Log(4), Log(kDroppedSite), Log(5);
  EXPECT_THAT(Read(), ElementsAre(4));
  EXPECT_TRUE(batch.precedes_loss);
  EXPECT_THAT(Read(), ElementsAre(5));
  EXPECT_FALSE(batch.precedes_loss);
}

TEST_F(CallRingTest, AScribbledHeadYieldsNothingFalse) {
  Log(4);
  header.head = UINT64_MAX;
  EXPECT_THAT(Read(true), ElementsAre(4));
  header.head = 0;
  EXPECT_THAT(Read(true), IsEmpty());
}

TEST(TickClock, FollowsTheMonotonicClock) {
  if (!CycleCounterIsTrustworthy()) GTEST_SKIP() << "needs a trustworthy cycle counter";
  TickClock clock(true);
  constexpr uint64_t kTolerance = 20 * kMicrosecond;
  for (int i = 0; i < 20; ++i) {
    usleep(5000);
    const uint64_t before_ns = NowNs();
    const uint64_t ticks = clock.Now();
    const uint64_t after_ns = NowNs();
    EXPECT_THAT(clock.Line().ToNs(ticks), ::testing::AllOf(::testing::Ge(before_ns - kTolerance),
                                                           ::testing::Le(after_ns + kTolerance)));
  }
}

}  // namespace
}  // namespace weft
