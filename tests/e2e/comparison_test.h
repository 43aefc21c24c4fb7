// The fixture of the tests that run a program traced and untraced, and compare the two.
#pragma once

#include "e2e/trace_test.h"

namespace weft::testing {

class ComparisonTest : public TraceTest {
 protected:
  struct Build {
    std::string compiler;  // gcc or clang, whatever the language
    Argv flags;
  };

  struct Trial {
    Argv options;  // of weft record
    Argv command;
  };

  // Is given the traced run's outcome, with its recording in weft.data.
  using Check = std::function<void(const Outcome&)>;

  // Runs what follows as an ordinary user, if the tests are run by root.
  void GiveUpRoot();
  bool IsInstalled(const std::string& program) const;

  // Builds a file of tests/workloads in each way. The paths that it returns tell how.
  std::vector<std::string> Compile(const std::string& source,
                                   const std::vector<Build>& builds) const;

  // Expects the same output and status, traced and not. All run at once, so that sleeps overlap.
  void Compare(const std::vector<Trial>& trials, const Check& check) const;
  void CompareWithExactCounts(const std::vector<Trial>& trials) const;

  // Expects a finished recording that lost no event and no process.
  void ExpectNothingLost() const;

  // The calls along each path from a root, as in "main;parse;lex". Expects the times to nest.
  std::map<std::string, int64_t> CallPaths() const;

  // How many calls ended in each way, as in "parse unwound".
  std::map<std::string, int64_t> Endings() const;
};

// The sum of the numbers that follow `label` at the start of a line.
int64_t Stated(std::string_view output, std::string_view label);

}  // namespace weft::testing
