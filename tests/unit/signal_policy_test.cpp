#include "recorder/signal_policy.h"

#include <gtest/gtest.h>

#include "base/clock.h"

namespace weft::testing {
namespace {

constexpr uint64_t kGrace = SignalPolicy::kGraceNs;

TEST(SignalPolicy, HoldsEachSignalForTheGraceAndMergesAnEcho) {
  SignalPolicy policy(false);
  policy.Receive(SIGINT, 0, true);
  policy.Receive(SIGINT, kMillisecond, true);
  policy.Receive(SIGINT, 50 * kMillisecond, true);
  EXPECT_EQ(policy.TakeDue(kGrace - 1), std::nullopt);
  EXPECT_EQ(policy.TakeDue(kGrace), SIGINT);
  EXPECT_EQ(policy.TakeDue(kSecond), SIGINT);
  EXPECT_EQ(policy.TakeDue(kSecond), std::nullopt);
  EXPECT_FALSE(policy.EndsRecording());
}

TEST(SignalPolicy, TermEndsTheRecordingASecondAfterTheFirst) {
  SignalPolicy policy(false);
  for (const uint64_t at : {uint64_t{0}, kSecond / 2, kSecond}) {
    EXPECT_FALSE(policy.EndsRecording());
    policy.Receive(SIGTERM, at, true);
    EXPECT_FALSE(policy.EndsRecording());
    EXPECT_EQ(policy.TakeDue(at + kGrace), SIGTERM);
  }
  EXPECT_TRUE(policy.EndsRecording());
}

TEST(SignalPolicy, WithNoCommandAnyEndsItButAHangupUnderNohup) {
  SignalPolicy policy(true);
  policy.Receive(SIGHUP, 1, false);
  policy.Receive(SIGUSR1, 1, false);
  EXPECT_FALSE(policy.EndsRecording());
  policy.Receive(SIGINT, 1, false);
  EXPECT_TRUE(policy.EndsRecording());
  EXPECT_EQ(policy.TakeDue(kSecond), std::nullopt);
}

}  // namespace
}  // namespace weft::testing
