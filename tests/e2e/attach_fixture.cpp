#include <fcntl.h>

#include <sstream>

#include "base/files.h"
#include "base/text.h"
#include "e2e/attach_fixture.h"

namespace weft::testing {
namespace {

struct MapsLine {
  std::string text;
  uint64_t start = 0;
  uint64_t size = 0;
  std::string access;
  std::string name;
};

std::vector<MapsLine> MapsLines(int pid) {
  std::vector<MapsLine> lines;
  std::istringstream maps(ProcFile(pid, "maps"));
  for (std::string text; std::getline(maps, text);) {
    MapsLine& line = lines.emplace_back(MapsLine{text});
    std::string skipped;
    char dash = 0;
    std::istringstream(text) >> std::hex >> line.start >> dash >> line.size >> line.access >>
        skipped >> skipped >> skipped >> line.name;
    line.size -= line.start;
  }
  return lines;
}

}  // namespace

std::string ProcFile(int pid, std::string_view name) {
  return ReadFile(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

Obeying::Obeying(const Argv& argv, const Launch& launch)
    : child_(argv, launch), pid_(ParseInteger<int>(child_.AwaitOut("ready ")).value_or(-1)) {}

void Obeying::Do(std::string_view line) {
  child_.Type(fmt::format("{}\n", line));
  child_.AwaitOut(fmt::format("done {}", ++done_));
}

void AttachTest::SetUp() {
  AnyUserTraceTest::SetUp();
  if (IsSkipped()) return;
  if (IsHeldByYama() && ReadNumberFile("/proc/sys/kernel/yama/ptrace_scope") > 1)
    GTEST_SKIP() << "Yama lets only root attach here";
  // Forks do not inherit this, so Yama still holds for a command that weft starts.
  launch.is_attachable = true;
}

void SamplingAttachTest::SetUp() {
  AttachTest::SetUp();
  if (IsSkipped()) return;
  launch.before_exec = nullptr;
  if (!CanSample()) GTEST_SKIP() << "this user may not sample";
}

std::unique_ptr<Child> AttachTest::Attach(int pid, const Argv& options) const {
  auto recorder =
      std::make_unique<Child>(Tracer(options + Argv{"-p", std::to_string(pid)}), launch);
  recorder->AwaitErr("Ctrl-C stops");
  return recorder;
}

Outcome AttachTest::Detach(Child& recorder) {
  recorder.Signal(SIGINT);
  Outcome outcome = recorder.Finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, Not(HasSubstr("left_patched")));
  return outcome;
}

void AttachTest::Cycle(int pid, const Argv& options, const char* duration) const {
  const Outcome outcome = Trace(options + Argv{"-p", std::to_string(pid), "--duration", duration});
  EXPECT_THAT(outcome.err, Not(HasSubstr("left_patched")));
}

std::map<std::string, std::string> ReadOnlyMemory(int pid) {
  const UniqueFd memory(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC));
  std::map<std::string, std::string> contents;
  for (const MapsLine& line : MapsLines(pid)) {
    if (line.name.starts_with('/') && line.access.starts_with("r-")) {
      contents[line.text] = ReadAt(memory.get(), line.start, line.size);
    }
  }
  EXPECT_FALSE(contents.empty());
  return contents;
}

size_t CountChangedBytes(int pid, const std::map<std::string, std::string>& before) {
  std::map<std::string, std::string> now = ReadOnlyMemory(pid);
  size_t count = 0;
  for (const auto& [line, bytes] : before) {
    const std::string& present = now[line];
    if (present == bytes) continue;
    for (size_t i = 0; i < bytes.size(); ++i)
      count += i >= present.size() || present[i] != bytes[i] ? 1 : 0;
  }
  return count;
}

AddedMemory::AddedMemory(int pid) {
  for (const MapsLine& line : MapsLines(pid)) {
    if (line.name.empty() && line.access == "r-xp") code_bytes += line.size;
    if (line.name == "/memfd:weft") shared_bytes += line.size;
  }
}

}  // namespace weft::testing
