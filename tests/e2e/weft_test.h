// The fixtures of the end-to-end tests, which know weft only by its command line.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/child.h"
#include "support/scratch.h"

namespace weft::testing {

using Json = nlohmann::json;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

Argv operator+(Argv first, const Argv& second);

// Folded stacks: "thread;outermost;...;innermost" and their samples.
class Stacks {
 public:
  explicit Stacks(std::string folded);

  // The samples whose stack holds `part`. Stacks end in ';', so ";f;" is exactly the function f.
  double With(std::string_view part) const;
  double ShareWith(std::string_view part) const;

  friend std::ostream& operator<<(std::ostream& out, const Stacks& s) { return out << s.folded_; }

 private:
  std::string folded_;
};

// Runs as the user who runs the tests, in a directory of its own.
class WeftTest : public ::testing::Test {
 protected:
  void SetUp() override;

  void InstallWeft();

  // Copies a workload here, where any user can run it, and returns its path.
  std::string Workload(const std::string& name);
  static bool HasWorkload(const std::string& name);
  bool CanSample() const { return WeftJson({"doctor"})["checks"][0]["works"]; }
  bool SamplesKernel() const;
  bool IsHeldByYama() const;  // to tracing descendants

  Outcome Run(const Argv& argv) const { return Child(argv, launch).Finish(); }
  Outcome Weft(const Argv& arguments) const { return Run(Argv{weft} + arguments); }
  Child Start(const Argv& argv) const { return {argv, launch}; }
  // Yama lets a sibling attach only to a process that allows it, as this one does.
  Child StartAttachable(const Argv& argv) const;

  // `weft record`, on the timer whatever the machine, so that samples are milliseconds.
  Argv Recorder(const Argv& arguments) const;

  // Each expects success.
  void Shell(const std::string& script) const;
  Outcome Record(const Argv& arguments) const;
  Json WeftJson(const Argv& arguments) const;
  Json Info() const { return WeftJson({"info"}); }
  std::vector<Json> Events(const Argv& arguments = {}) const;
  Stacks Folded(const Argv& arguments = {}) const;

  // Summed over the gaps of that kind.
  double GapCount(std::string_view kind) const;

  Scratch scratch;
  Launch launch;
  std::string weft;
};

enum class User : uint8_t { kRoot, kOrdinary };

// Runs once as root and once as an ordinary user, where the tests are run by root.
class AnyUserTest : public WeftTest, public ::testing::WithParamInterface<User> {
 protected:
  void SetUp() override;
};

// For tests that are about having, or lacking, privilege.
class RootTest : public WeftTest {
 protected:
  void SetUp() override;
};
class OrdinaryUserTest : public WeftTest {
 protected:
  void SetUp() override;
};

inline constexpr int kOrdinaryUid = 65534;

std::string UserName(const ::testing::TestParamInfo<User>& info);
#define FOR_BOTH_USERS(suite) \
  INSTANTIATE_TEST_SUITE_P(As, suite, ::testing::Values(User::kRoot, User::kOrdinary), UserName)

int64_t Paranoia();  // kernel.perf_event_paranoid

// Where other projects' profiles lie, with a slash at its end.
std::string PublicDataDirectory();

// The row with that name, or an empty one with no samples.
Json Row(const Json& rows, std::string_view name);

// Expects exactly one line, with a cause, a semicolon and a remedy.
void ExpectOneMessage(const Outcome& outcome, int status, std::string_view cause,
                      std::string_view remedy);

}  // namespace weft::testing
