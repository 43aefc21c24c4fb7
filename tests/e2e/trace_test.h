// The fixtures of the tests that trace calls. They deny perf_event_open, as Debian and Docker do.
#pragma once

#include "e2e/weft_test.h"

namespace weft::testing {

class TraceTest : public WeftTest {
 protected:
  void SetUp() override;

  Argv Tracer(const Argv& arguments) const { return Argv{weft, "record"} + arguments; }

  // Expects success.
  Outcome Trace(const Argv& arguments) const;

  // Each function's calls in the report, summed over modules, by its name without parameters.
  std::map<std::string, int64_t> Calls(const Argv& arguments = {}) const;

  // Expects the counts that a workload's lines "calls NAME N" state, and that there are some.
  void ExpectStatedCalls(std::string_view output) const;

  // The details and remedies of the gaps of that kind.
  std::string GapText(std::string_view kind) const;
};

class AnyUserTraceTest : public TraceTest, public ::testing::WithParamInterface<User> {
 protected:
  void SetUp() override;
};

class RootTraceTest : public TraceTest {
 protected:
  void SetUp() override;
};

}  // namespace weft::testing
