#pragma once

#include "e2e/weft_test.h"
#include "support/marker_recording.h"

namespace weft::testing {

// Reads a recording whose every time is chosen, and so runs where recording is denied too.
class WrittenRecordingTest : public WeftTest {
 protected:
  void SetUp() override {
    launch.directory = scratch.path();
    weft = WEFT_BINARY_DIR "/bin/weft";
  }

  void Save(uint64_t end_ns = 10'000) { scratch.Write("weft.data", recording.Close(end_ns)); }

  // Of a command that succeeds, after a newline.
  std::string Text(const Argv& arguments) const {
    const Outcome outcome = Weft(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return "\n" + outcome.out;
  }

  MarkerRecording recording;
  TaskId main_thread = recording.AddThread(7, 7, "demo");
};

}  // namespace weft::testing
