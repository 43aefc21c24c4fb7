// Records of several slots, written as the runtime writes them, with ticks that are nanoseconds.
#include <gmock/gmock.h>

#include "base/clock.h"
#include "base/mapping.h"
#include "rings/call_ring.h"
#include "trace/value_stream.h"

namespace weft {
namespace {

class ValueRingTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kSize = 16 << 10;
  static constexpr uint64_t kSlot = sizeof(RingSlot);
  using Words = std::vector<uint64_t>;

  ValueRingTest() {
    header.head = header.tail = kSize;
    header.claim_time = now;
    ring.emplace(header, kSize);
  }

  template <typename Slot>
  Slot& At(uint64_t position) {
    return *reinterpret_cast<Slot*>(static_cast<char*>(memory.data()) + kRingHeaderSize +
                                    (position % kSize));
  }

  uint64_t Reserve(size_t words) { return header.head.fetch_add(kSlot + (8 * words)); }

  void Fill(uint64_t position, uint32_t site, const Words& words) {
    auto& slot = At<RingSlot>(position);
    slot.stack_pointer = 0;
    for (size_t i = 0; i < words.size() / 2; ++i) {
      auto& payload = At<PayloadSlot>(position + ((i + 1) * kSlot));
      payload.first = words[2 * i];
      payload.second_doubled = words[(2 * i) + 1] << 1;
      slot.stack_pointer |= (words[(2 * i) + 1] >> 63) << i;
    }
    slot.site = site;
    now += 2;
    slot.stamp = Stamp(now, position);
  }

  void Log(const Words& words) { Fill(Reserve(words.size()), Id(words.size()), words); }
  void LogCalls(uint64_t count) {
    while (count-- > 0) Fill(Reserve(0), SiteId(1, {}), {});
  }
  static uint32_t Id(size_t words) { return ValueSiteId(1, words, 0); }

  std::vector<Words> Read(bool writer_is_gone = false) {
    std::vector<CallEvent> events(kSize);
    Words words(kSize);
    const CallRing::Batch batch = ring->Read(events, words, {{}, now, writer_is_gone});
    calls = batch.count;
    std::vector<Words> records;
    for (const uint64_t* at = words.data(); at < words.data() + batch.value_words;) {
      const ValueRecord record(at);
      records.emplace_back(record.payload().begin(), record.payload().end());
      at = record.end();
    }
    return records;
  }

  Mapping memory = Mapping::Shared(-1, kRingHeaderSize + kSize);
  RingHeader& header = *static_cast<RingHeader*>(memory.data());
  uint64_t now = 1000 * kSecond;
  std::optional<CallRing> ring;
  size_t calls = 0;
};

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST_F(ValueRingTest, ValuesThatForgeAnEventOfTheNextLapDoNotPassForOne) {
  for (const uint32_t site : {SiteId(1, {}), Id(0), kDroppedSite}) {
    const uint64_t forged = header.head + kSlot + kSize;
    // The nearest that a payload can come to that slot's stamp.
    const Words words = {site, Stamp(now + 5000, forged) >> 1};
    Log(words);
    EXPECT_THAT(Read(), ElementsAre(words));
    LogCalls((forged - header.head) / kSlot);
    ASSERT_EQ(Reserve(0), forged);
    Read();
    EXPECT_EQ(header.tail, forged);
    Read();
    EXPECT_EQ(header.tail, forged);
    Fill(forged, SiteId(2, {}), {});
    Read();
    EXPECT_EQ(calls, 1);
  }
}

TEST_F(ValueRingTest, AnAbandonedRecordIsCountedOnce) {
  Reserve(20);
  Log({1, 2});
  EXPECT_THAT(Read(), IsEmpty());
  now += kSecond;
  EXPECT_THAT(Read(), ElementsAre(Words{1, 2}));
  EXPECT_EQ(ring->unfinished(), 1);
}

TEST_F(ValueRingTest, RecordsThatHandlersHeldUpAreFoundLater) {
  const uint64_t outer = Reserve(4);
  const uint64_t inner = Reserve(2);
  LogCalls(600);
  EXPECT_THAT(Read(), IsEmpty());
  EXPECT_EQ(calls, 600);
  Fill(inner, Id(2), {5, 6});
  Fill(outer, Id(4), {1, 2, 3, UINT64_MAX});
  EXPECT_THAT(Read(), ElementsAre(Words{1, 2, 3, UINT64_MAX}));
  EXPECT_THAT(Read(), ElementsAre(Words{5, 6}));
  EXPECT_EQ(ring->unfinished(), 0);
}

TEST_F(ValueRingTest, ARecordThatIsFinishedALapLateGivesNoWrongValues) {
  Log({});
  const uint64_t late = Reserve(2);
  LogCalls(600);
  Read();
  LogCalls((late + kSize - kSlot - header.head) / kSlot);
  Log({1, 2, 3, 4});
  Fill(late, Id(2), {5, 6});
  EXPECT_THAT(Read(), IsEmpty());
  EXPECT_EQ(ring->unfinished(), 2);
}

TEST_F(ValueRingTest, ACrashInTheMiddleOfARecordKeepsAllBeforeIt) {
  Log({1, 2});
  At<PayloadSlot>(Reserve(4) + kSlot).first = SiteId(1, {});
  EXPECT_THAT(Read(true), ElementsAre(Words{1, 2}));
  EXPECT_EQ(calls + ring->unfinished(), 0);
}

TEST_F(ValueRingTest, AScribbledLengthCostsThatRecordAlone) {
  const uint64_t position = header.head;
  Log({1, 2});
  Log({3, 4});
  At<RingSlot>(position).site |= kMostPayloadSlots;
  EXPECT_THAT(Read(true), ElementsAre(Words{3, 4}));
  EXPECT_EQ(ring->unfinished(), 1);
}

TEST(ValueStreams, LeaveOutAndCountRecordsThatFitNoSite) {
  SiteTable table;
  const uint32_t site = table.Enrol({.values = {{.type = FieldType::kString}}}).number;
  std::vector<uint64_t> words;
  const auto add = [&](uint32_t number, const std::vector<uint64_t>& payload) {
    words.resize(words.size() + ValueRecord::kHeaderWords);
    ValueRecord::Begin(&words[words.size() - ValueRecord::kHeaderWords], 5, number, payload.size());
    words.insert(words.end(), payload.begin(), payload.end());
  };
  add(site + 1, {0, 0});
  add(site, {});
  add(site, {17, 0, 'a', 0});
  add(site, {uint64_t{1} << 32 | 2, 0, 'a', 0});
  add(site, {2, 0, 'a', 0});
  ValueSorter sorter(table);
  ValueStream stream;
  EXPECT_THAT(stream.Add(words, sorter), IsEmpty());
  EXPECT_EQ(stream.garbled(), 4);
  EXPECT_EQ(stream.Take().events, 1);
}

}  // namespace
}  // namespace weft
