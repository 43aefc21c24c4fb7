#include "e2e/marker_test.h"

#include "base/text.h"

namespace weft::testing {

void MarkerCompilerTest::SetUp() {
  MarkerTest::SetUp();
  if (!IsSkipped() && !HasProgram(GetParam())) GTEST_SKIP() << "needs " << GetParam();
}

bool MarkerTest::HasProgram(const std::string& name) const {
  return Run({"sh", "-c", "command -v \"$0\"", name}).status == 0;
}

std::string MarkerTest::WorkloadSource(const std::string& name) {
  return WEFT_SOURCE_DIR "/tests/workloads/" + name;
}

Outcome MarkerTest::TryBuild(const Argv& command) const {
  return Child(command + Argv{"-I" WEFT_SOURCE_DIR "/include"}, {.directory = scratch.path()})
      .Finish();
}

void MarkerTest::Build(const Argv& command) const {
  Argv strict = {"-Wall",    "-Wextra",    "-Wpedantic", "-Wconversion", "-Wsign-conversion",
                 "-Wshadow", "-Wformat=2", "-Wundef",    "-Wcast-qual"};
  if (command.front().ends_with("++")) strict.emplace_back("-Wold-style-cast");
  const Outcome outcome = TryBuild(command + strict);
  EXPECT_EQ(outcome.status, 0) << ShellWords(command);
  EXPECT_EQ(outcome.err, "") << ShellWords(command);
}

Json MarkerTest::ListMarkers(const Argv& arguments) const {
  return WeftJson(Argv{"list", "markers"} + arguments)["markers"];
}

std::vector<std::string> MarkerTest::Markers() const {
  const Outcome outcome = Weft({"script", "--json"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::vector<std::string> markers;
  for (const std::string_view line : Split(Trim(outcome.out), '\n')) {
    if (line.empty()) continue;
    const auto event = nlohmann::ordered_json::parse(line);
    if (event["type"] != "marker") continue;
    std::string& text = markers.emplace_back(event["name"]);
    for (const auto& [name, value] : event["fields"].items())
      text += " " + name + "=" + value.dump();
  }
  return markers;
}

}  // namespace weft::testing
