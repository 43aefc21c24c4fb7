// The fixture of the tests that build programs with markers.
#pragma once

#include "e2e/trace_test.h"

namespace weft::testing {

class MarkerTest : public TraceTest {
 protected:
  bool HasProgram(const std::string& name) const;
  static std::string WorkloadSource(const std::string& name);

  // `command` starts with the compiler. The header is on its path.
  Outcome TryBuild(const Argv& command) const;

  // Expects no warning, under strict flags.
  void Build(const Argv& command) const;

  Json ListMarkers(const Argv& arguments) const;

  // The recording's markers in time order, each as: provider:name field=JSON...
  std::vector<std::string> Markers() const;
};

// The parameter is the C compiler.
class MarkerCompilerTest : public MarkerTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override;

  static std::string C() { return GetParam(); }
  static std::string Cpp() { return GetParam() == "gcc" ? "g++" : "clang++"; }
};

#define FOR_BOTH_COMPILERS(suite)                                        \
  INSTANTIATE_TEST_SUITE_P(By, suite, ::testing::Values("gcc", "clang"), \
                           [](const auto& compiler) { return compiler.param; })

}  // namespace weft::testing
