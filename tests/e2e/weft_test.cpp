#include "e2e/weft_test.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "support/guest.h"

namespace weft::testing {
namespace {

bool StackHas(std::string_view stack, std::string_view part) {
  return stack.find(part) != std::string_view::npos;
}

// Each stack is given with a semicolon at its end.
double SumOf(std::string_view folded, const std::function<bool(std::string_view)>& counts) {
  double samples = 0;
  for (const std::string_view line : Split(Trim(folded), '\n')) {
    const size_t space = line.rfind(' ');
    if (space != std::string_view::npos && counts(std::string(line.substr(0, space)) + ";"))
      samples += ParseInteger<int>(line.substr(space + 1)).value();
  }
  return samples;
}

}  // namespace

Argv operator+(Argv first, const Argv& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Stacks::Stacks(std::string folded) : folded_(std::move(folded)) {}

double Stacks::With(std::string_view part) const {
  return SumOf(folded_, [&](std::string_view stack) { return StackHas(stack, part); });
}

// An emulator takes dozens of samples to load a program, so those do not count against it there.
double Stacks::ShareWith(std::string_view part) const {
  return With(part) / SumOf(folded_, [&](std::string_view stack) {
           const bool is_loading = StackHas(stack, ";_dl_start;") || StackHas(stack, ";_dl_init;");
           return StackHas(stack, part) || !is_loading || !IsInGuest();
         });
}

void WeftTest::InstallWeft() {
  launch.directory = scratch.path();
  // The build directory may be closed to other users. An emulator would translate each copy anew.
  static const Scratch kShared;
  std::filesystem::copy_file(WEFT_BINARY_DIR "/bin/weft", kShared / "weft",
                             std::filesystem::copy_options::skip_existing);
  std::filesystem::create_directory(scratch / "bin");
  weft = scratch / "bin/weft";
  std::filesystem::create_hard_link(kShared / "weft", weft);
}

void WeftTest::SetUp() {
  InstallWeft();
  static std::map<std::optional<int>, Json> sampling_by_user;
  Json& sampling = sampling_by_user[launch.uid];
  if (sampling.is_null()) sampling = WeftJson({"doctor"})["checks"][0];
  if (!sampling["works"]) GTEST_SKIP() << sampling["detail"];
}

void AnyUserTest::SetUp() {
  if (GetParam() == User::kRoot && geteuid() != 0) GTEST_SKIP() << "needs root";
  if (GetParam() == User::kOrdinary && geteuid() == 0) launch.uid = kOrdinaryUid;
  WeftTest::SetUp();
}

void RootTest::SetUp() {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  WeftTest::SetUp();
}

void OrdinaryUserTest::SetUp() {
  if (Paranoia() != 2) GTEST_SKIP() << "needs kernel.perf_event_paranoid=2";
  if (geteuid() == 0) launch.uid = kOrdinaryUid;
  WeftTest::SetUp();
}

std::string UserName(const ::testing::TestParamInfo<User>& info) {
  return info.param == User::kRoot ? "Root" : "OrdinaryUser";
}

std::string WeftTest::Workload(const std::string& name) {
  std::string path = scratch / ("bin/" + name);
  std::filesystem::copy_file(BuiltWorkload(name), path,
                             std::filesystem::copy_options::skip_existing);
  return path;
}

bool WeftTest::HasWorkload(const std::string& name) {
  return std::filesystem::exists(BuiltWorkload(name));
}

bool WeftTest::SamplesKernel() const {
  return launch.uid.value_or(geteuid()) == 0 || Paranoia() < 2;
}

bool WeftTest::IsHeldByYama() const {
  return launch.uid.value_or(static_cast<int>(geteuid())) != 0 &&
         ReadNumberFile("/proc/sys/kernel/yama/ptrace_scope").value_or(0) > 0;
}

Child WeftTest::StartAttachable(const Argv& argv) const {
  Launch allowing = launch;
  allowing.is_attachable = true;
  return {argv, allowing};
}

Argv WeftTest::Recorder(const Argv& arguments) const {
  const bool has_event = std::ranges::find(arguments, "-e") != arguments.end();
  return Argv{weft, "record"} + (has_event ? Argv{} : Argv{"-e", "cpu-clock"}) + arguments;
}

void WeftTest::Shell(const std::string& script) const {
  const Outcome outcome = Child({"sh", "-ec", script}, {.directory = scratch.path()}).Finish();
  EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.err;
}

Outcome WeftTest::Record(const Argv& arguments) const {
  Outcome outcome = Run(Recorder(arguments));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome;
}

Json WeftTest::WeftJson(const Argv& arguments) const {
  const Outcome outcome = Weft(arguments + Argv{"--json"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return Json::parse(outcome.out);
}

std::vector<Json> WeftTest::Events(const Argv& arguments) const {
  const Outcome outcome = Weft(Argv{"script", "--json"} + arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::vector<Json> events;
  for (const std::string_view line : Split(outcome.out, '\n')) {
    if (!line.empty()) events.push_back(Json::parse(line));
  }
  return events;
}

Stacks WeftTest::Folded(const Argv& arguments) const {
  const Outcome outcome = Weft(Argv{"export", "--format", "folded"} + arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return Stacks(outcome.out);
}

double WeftTest::GapCount(std::string_view kind) const {
  const Json info = Info();
  double count = 0;
  for (const Json& gap : info["gaps"]) {
    EXPECT_NE(gap["remedy"], "");
    if (gap["kind"] == kind) count += gap["count"].get<double>();
  }
  return count;
}

int64_t Paranoia() { return ReadNumberFile("/proc/sys/kernel/perf_event_paranoid").value_or(2); }

std::string PublicDataDirectory() {
  const char* chosen = std::getenv("WEFT_TEST_DATA");
  return chosen != nullptr ? std::string(chosen) + "/" : WEFT_SOURCE_DIR "/../shared/data/";
}

Json Row(const Json& rows, std::string_view name) {
  for (const Json& row : rows) {
    if (row["name"] == name) return row;
  }
  return {{"self_samples", 0}, {"total_samples", 0}, {"self_weight", 0}};
}

void ExpectOneMessage(const Outcome& outcome, int status, std::string_view cause,
                      std::string_view remedy) {
  EXPECT_EQ(outcome.status, status) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  EXPECT_THAT(outcome.err, ::testing::StartsWith("weft: "));
  const size_t split = std::min(outcome.err.find("; "), outcome.err.size());
  EXPECT_THAT(outcome.err.substr(0, split), HasSubstr(cause));
  EXPECT_THAT(outcome.err.substr(split), HasSubstr(remedy));
}

}  // namespace weft::testing
