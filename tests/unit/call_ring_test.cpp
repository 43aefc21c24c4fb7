#include "rings/call_ring.h"

#include <gmock/gmock.h>

#include "base/clock.h"
#include "base/mapping.h"
#include "rings/cycle_counter.h"
#include "rings/trace_area.h"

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
      EXPECT_GT(event.time_ns, std::exchange(latest, event.time_ns));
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

TEST_F(CallRingTest, CallsAndValuesOfOneTickKeepTheirOrderInTime) {
  constexpr uint32_t kMarker = kValueSiteBit | (1 << kValueShapeBits);
  for (const uint32_t site : {4U, 5U, kMarker, kMarker, 4U}) {
    Log(site);
    now -= 2;
  }
  std::vector<CallEvent> events(kSlots);
  std::vector<uint64_t> values(2 * ValueRecord::kMostWords);
  batch = ring->Read(events, values, {{}, now + 2});
  ASSERT_EQ(batch.count, 3);
  ASSERT_EQ(batch.value_words, 2 * ValueRecord::kHeaderWords);
  const uint64_t first = events[0].time_ns;
  EXPECT_THAT((std::array{events[1].time_ns, values[0], values[ValueRecord::kHeaderWords],
                          events[2].time_ns}),
              ElementsAre(first + 1, first + 2, first + 3, first + 4));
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

// The counter runs on while the machine sleeps, or starts again, and CLOCK_MONOTONIC stands still.
TEST(TickScale, KeepsItsSlopeThroughASuspend) {
  constexpr uint64_t kTicksInANanosecond = 4;
  constexpr int64_t kSlope = (int64_t{1} << 32) / kTicksInANanosecond;
  constexpr auto kHour = static_cast<int64_t>(3600 * kSecond * kTicksInANanosecond);
  for (const int64_t leap : {kHour, -kHour}) {
    TickLine reading{.ticks = 2 * kHour, .ns = 30 * kSecond};
    TickScale scale(reading);
    for (int step = 0; step < 6; ++step) {
      const uint64_t unread = reading.ticks;
      reading.ns += 50 * kMillisecond;
      reading.ticks += (50 * kMillisecond * kTicksInANanosecond) + (step == 3 ? leap : 0);
      const TickLine line = scale.Through(reading);
      EXPECT_EQ(line.slope, kSlope) << step;
      EXPECT_EQ(line.ToNs(reading.ticks), reading.ns);
      EXPECT_EQ(line.ToNs(unread) < reading.ns, step != 3 || leap > 0);
    }
  }
}

TEST(AreaShape, LeavesRoomForManyProgramsInASmallAddressSpace) {
  constexpr uint64_t kSpace = uint64_t{1} << 39;
  for (const uint64_t ring_size : {2 << 20, 32 << 20}) {
    const AreaShape shape = FitAreaShape(ring_size, 0, kSpace).value();
    EXPECT_EQ(shape.ring_size, ring_size);
    EXPECT_GE(shape.ring_count, 100);
    EXPECT_LT(100 * shape.RingOffset(shape.ring_count), kSpace);
  }
  EXPECT_EQ(FitAreaShape(2 << 20, 0, uint64_t{1} << 47).value().ring_count, kMostRings);
  EXPECT_GT(OwnAddressSpace(), reinterpret_cast<uint64_t>(__builtin_frame_address(0)));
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
