// How many of the statements in optimised code have room for a jump, each taken by itself.
#include <gmock/gmock.h>

#include <set>

#include "base/files.h"
#include "expr/probed_module.h"
#include "patch/planner.h"
#include "support/scratch.h"

namespace weft {
namespace {

class JumpReach : public ::testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(In, JumpReach,
                         ::testing::Values("probed_values", "inlined", "inlined-clang",
                                           "/lib/x86_64-linux-gnu/libc.so.6",
                                           "/usr/bin/python3.11"),
                         [](const auto& file) {
                           std::string name(BaseName(file.param));
                           std::erase_if(name, [](char c) { return std::isalnum(c) == 0; });
                           return name;
                         });

TEST_P(JumpReach, IsNineteenInTwentyOrMore) {
  // Set WEFT_ALL_STATEMENTS to try each one, which takes minutes.
  const size_t most_tried = getenv("WEFT_ALL_STATEMENTS") != nullptr ? SIZE_MAX : 1500;
  const std::string path =
      GetParam().starts_with('/') ? GetParam() : testing::BuiltWorkload(GetParam());
  auto binary = std::make_shared<Binary>(
      Binary{OpenFile::Adopt(OpenRegularFile(path)), path, {"/usr/lib/debug"}});
  if (!binary->file) GTEST_SKIP() << "needs " << path;
  binary->build_id = binary->OpenElf()->BuildId();
  const std::unique_ptr<ProbedModule> module = ProbedModule::Open(binary);
  std::set<uint64_t> statements;
  for (Unit& unit : module->debug().units()) {
    for (const LineRow& row : unit.rows()) {
      if (row.is_statement && unit.IsCOrCpp() && unit.functions().Find(row.address))
        statements.insert(row.address);
    }
  }
  if (statements.empty()) GTEST_SKIP() << "needs the debug package of " << path;

  const std::unique_ptr<Planner> planner = *Planner::Open(binary);
  std::map<std::string, size_t> refusals;
  size_t tried = 0;
  size_t reached = 0;
  for (size_t seen = 0; const uint64_t address : statements) {
    if (seen++ % (1 + (statements.size() / most_tried)) != 0) continue;
    ++tried;
    const std::shared_ptr<const PatchPlan> plan =
        planner->Plan({.values = {{.address = address, .number = 1}}});
    ++(plan->refused_values().empty() ? reached : refusals[plan->refused_values().front().reason]);
  }
  fmt::print("{} of {} statements tried, of {}, take a jump\n", reached, tried, statements.size());
  EXPECT_GE(reached * 20, tried * 19) << ::testing::PrintToString(refusals);
}

}  // namespace
}  // namespace weft
