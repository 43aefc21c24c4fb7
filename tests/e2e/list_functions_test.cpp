#include "e2e/weft_test.h"

namespace weft::testing {
namespace {

class ListedFunctions : public WeftTest {
 protected:
  Json List(const Argv& arguments) const {
    return WeftJson(Argv{"list", "functions"} + arguments)["functions"];
  }
};

TEST_F(ListedFunctions, AgreeWithNmAndSayWhyOneIsRefused) {
  const std::string program = Workload("tailcalls");
  const Json functions = List({"-x", program});
  const Json ping = Row(functions, "tail_ping");
  EXPECT_EQ(ping["module"], "tailcalls");
  EXPECT_EQ(ping["traceable"], true);
  EXPECT_FALSE(ping.contains("reason"));
  EXPECT_THAT(Run({"nm", "-S", program}).out,
              HasSubstr(fmt::format("{:016x} {:016x} T tail_ping\n",
                                    std::stoull(ping["address"].get<std::string>(), nullptr, 16),
                                    ping["size"].get<uint64_t>())));
  EXPECT_EQ(Row(functions, "_start")["reason"], "it is not entered by a call");

  const std::string text = Weft({"list", "functions", "-x", program, "/^(_start|tail_p)/"}).out;
  EXPECT_THAT(text, HasSubstr("_start  [refused: it is not entered by a call]\n"));
  EXPECT_THAT(text, ::testing::EndsWith("\n2 of 3 functions can be traced\n"));
}

TEST_F(ListedFunctions, AreTheSameWhenStrippedAndHaveNoColdParts) {
  const std::string program = Workload("exceptions");
  ASSERT_THAT(Run({"nm", program}).out, HasSubstr(".cold"));
  Shell("strip -o bare " + program);
  std::vector<Json> named = List({"-x", program});
  // AArch64's has no unwind entry, so only its symbol shows it.
  std::erase_if(named, [](const Json& function) { return function["name"] == "call_weak_fn"; });
  const Json bare = List({"-x", "bare"});
  EXPECT_THAT(Json(named).dump(), Not(HasSubstr(".cold")));
  ASSERT_EQ(bare.size(), named.size());
  for (size_t i = 0; i < bare.size(); ++i) {
    EXPECT_EQ(bare[i]["name"], "bare+" + named[i]["address"].get<std::string>());
  }
}

TEST_F(ListedFunctions, OfAProcessIncludeItsLibraries) {
  Child target = Start({Workload("latecomers"), "30"});
  target.AwaitOut("ready");
  const Json functions = List({"-p", std::to_string(target.pid()), "malloc@libc.so*"});
  ASSERT_EQ(functions.size(), 1U);
  EXPECT_EQ(functions[0]["module"], "libc.so.6");
  EXPECT_EQ(functions[0]["traceable"], true);
}

TEST_F(ListedFunctions, MistakesAreExplained) {
  const std::string program = Workload("tailcalls");
  ExpectOneMessage(Weft({"list", "functions"}), 2, "one file or one process", "-x BINARY");
  ExpectOneMessage(Weft({"list", "functions", "-x", "absent"}), 1, "cannot read absent", "path");
  ExpectOneMessage(Weft({"list", "functions", "-x", program, "tail_pang"}), 1, "did you mean",
                   "glob");
  Shell("echo > id && objcopy --add-section .go.buildinfo=id " + program + " go");
  ExpectOneMessage(Weft({"list", "functions", "-x", "go"}), 1, "Go program", "sampled");
}

}  // namespace
}  // namespace weft::testing
