// Value sites in a library in this process, through the real runtime and into blocks.
#include <gmock/gmock.h>

#include <array>

#include "unit/aarch64/arm_library.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::IsEmpty;

// DWARF's numbers.
constexpr uint8_t kTableColumn = 27;  // in `loaded`, where the next register holds 2
constexpr uint8_t kSpColumn = 31;
constexpr uint8_t kFirstVectorColumn = 64;

Operand InRegister(uint8_t column, uint8_t size = 8, uint8_t skipped = 0) {
  return {.kind = Operand::Kind::kRegister, .size = size, .base = column, .skipped_bytes = skipped};
}

Operand InMemory(uint8_t base, int64_t displacement, uint8_t size = 8) {
  return {.kind = Operand::Kind::kMemory, .size = size, .base = base, .number = displacement};
}

MarkerValue Hex(Operand operand) { return {.type = FieldType::kPointer, .operand = operand}; }
MarkerValue Signed(Operand operand) { return {.type = FieldType::kSigned, .operand = operand}; }

// The parameter says whether the clock is the cycle counter, which the fast path needs.
class ArmValueSites : public ::testing::TestWithParam<bool> {
 protected:
  using State = std::array<uint64_t, 160>;

  void Want(const std::string& place, std::vector<MarkerValue> values) {
    request.values.push_back(table.Enrol({.name = place,
                                          .address = library.AddressOf(place + "_site"),
                                          .values = std::move(values)}));
  }

  void Apply() { ASSERT_THAT(library.Apply(request)->refused_values(), IsEmpty()); }

  State StateAfter(const std::string& function, uint64_t flags = 0) const {
    alignas(16) State state{flags};
    library.Call(function, reinterpret_cast<long>(&state));
    return state;
  }

  // The first event claims a ring, which takes system calls.
  void ExpectVectorsKept(const std::string& function) {
    const auto vectors = [&] {
      const State state = StateAfter(function);
      return std::vector(state.begin(), state.begin() + 128);
    };
    const std::vector<uint64_t> untraced = vectors();
    Want(function, {});
    Apply();
    EXPECT_EQ(vectors(), untraced);
    EXPECT_THAT(Drain(), ElementsAre(function));
  }

  std::vector<std::string> Drain() { return runtime.Drain(table); }

  OwnRuntime runtime{GetParam()};
  ArmLibrary library{runtime};
  SiteTable table;
  PatchRequest request;
};

INSTANTIATE_TEST_SUITE_P(Path, ArmValueSites, ::testing::Bool(),
                         [](const auto& fast) { return fast.param ? "Fast" : "Slow"; });

TEST_P(ArmValueSites, EveryRegisterIsFetched) {
  std::array<std::vector<MarkerValue>, 3> values;
  std::array<std::string, 3> texts = {"loaded", "loaded", "loaded"};
  for (uint8_t n = 0; n < kSpColumn; ++n) {
    if (n == kTableColumn || n == kTableColumn + 1) continue;
    values[0].push_back(Hex(InRegister(n)));
    texts[0] += fmt::format(" 0x80000000000042{:02x}", n);
  }
  for (uint8_t n = 0; n < 32; ++n) {
    const uint8_t half = n % 2;
    values[1 + half].push_back(Hex(InRegister(kFirstVectorColumn + n, 8, 8 * half)));
    texts[1 + half] += fmt::format(" 0x{}{:02x}", 1 + half, n);
  }
  for (const std::vector<MarkerValue>& list : values) Want("loaded", list);
  Apply();
  // Far enough to wrap around the ring's end.
  for (int i = 0; i < 40; ++i) {
    StateAfter("loaded");
    ASSERT_THAT(Drain(), ElementsAreArray(texts));
  }
}

TEST_P(ArmValueSites, EveryFormOfOperandIsFetchedAndCanBeUnwoundFrom) {
  const auto in_table = static_cast<int64_t>(library.AddressOf("table"));
  Operand indexed = InMemory(kTableColumn, -8);
  indexed.index = kTableColumn + 1;
  indexed.scale = 8;
  Operand global = InMemory(Operand::kNoRegister, in_table + 4, 4);
  global.in_module = true;
  const auto sum = [](uint8_t base, int64_t number) {
    return Hex({.kind = Operand::Kind::kAddress, .base = base, .number = number});
  };
  Want("loaded", {Hex(InMemory(kTableColumn, 0, 1)), Hex(InMemory(kTableColumn, 0, 2)),
                  Hex(InMemory(kTableColumn, 0, 4)), Hex(InMemory(kTableColumn, 0)),
                  Signed(InMemory(kTableColumn, 7, 1)), Signed(indexed), Hex(InRegister(30, 1, 1)),
                  Hex(global), Signed(InMemory(kSpColumn, 8)), Hex(InRegister(1, 4))});
  Want("loaded", {Signed({.number = -5}), Hex({.number = 0x80000000}), sum(16, -0x4011),
                  sum(30, 0x10000000), Hex({.in_module = true, .number = in_table})});
  Apply();
  alignas(16) State state{};
  library.Call("loaded", reinterpret_cast<long>(&state));
  EXPECT_THAT(
      Drain(),
      ElementsAre(
          "loaded 0x11 0x2211 0x44332211 0x8877665544332211 -120 -2 0x42 0x88776655 1000 0x4201",
          fmt::format("loaded -5 0x80000000 0x80000000000001ff 0x800000001000421e {:#x}",
                      library.bias() + in_table)));
  const ArmLibrary::Unwinding unwinding =
      library.UnwindFromEverywhere("loaded", reinterpret_cast<long>(&state));
  EXPECT_GT(unwinding.stops, 100);
  EXPECT_THAT(unwinding.lost, IsEmpty());
}

TEST_P(ArmValueSites, RegistersAndFlagsAreKept) {
  constexpr std::array<uint64_t, 5> kFlags = {0xf0000000, 0, 0x80000000, 0x40000000, 0x30000000};
  std::vector<State> untraced;
  untraced.reserve(kFlags.size());
  for (const uint64_t flags : kFlags) untraced.push_back(StateAfter("loaded", flags));
  Want("loaded", {Hex(InRegister(0)), Hex(InRegister(16)), Hex(InRegister(kSpColumn))});
  Want("loaded", {{.type = FieldType::kString, .operand = InRegister(kTableColumn + 1)}});
  Apply();
  for (size_t i = 0; i < kFlags.size(); ++i) {
    EXPECT_EQ(StateAfter("loaded", kFlags[i]), untraced[i]);
    EXPECT_THAT(Drain(), ElementsAre(::testing::_, "loaded null"));
  }
}

TEST_P(ArmValueSites, ScalableVectorsOutliveTheRuntimesSystemCalls) {
  if ((runtime.settings().extensions & kScalableVectors) == 0) GTEST_SKIP() << "no SVE here";
  ExpectVectorsKept("scalable");
}

TEST_P(ArmValueSites, StreamingModeOutlivesTheRuntimesSystemCalls) {
  if ((runtime.settings().extensions & kStreamingVectors) == 0) GTEST_SKIP() << "no SME here";
  ExpectVectorsKept("streaming");
}

TEST_P(ArmValueSites, MarkerNeedsNoUnwindTable) {
  Want("bare_marker", {Signed(InRegister(0))});
  Apply();
  EXPECT_EQ(library.Call("has_no_unwind_table", -7), -7);
  EXPECT_THAT(Drain(), ElementsAre("bare_marker -7"));
}

}  // namespace
}  // namespace weft::testing
