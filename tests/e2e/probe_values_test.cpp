// What probes log, from every kind of build, and beside gdb.
#include <fstream>

#include "base/text.h"
#include "e2e/probe_test.h"
#include "support/this_cpu.h"

namespace weft::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class ProbedBuild : public ProbeTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ProbeTest::SetUp();
    for (const std::string_view word : Split(GetParam(), ' ')) command.emplace_back(word);
    command.emplace_back("-g");
    if (!IsSkipped() && Run({"sh", "-c", "command -v $0", command.front()}).status != 0) {
      GTEST_SKIP() << "needs " << command.front();
    }
  }

  Argv command;
};

INSTANTIATE_TEST_SUITE_P(By, ProbedBuild,
                         ::testing::Values("gcc -O0", "gcc -O2", "clang -O0", "clang -O2",
                                           "gcc -O2 -gdwarf-4 -no-pie", "clang -O2 -gdwarf-4",
                                           "gcc -O2 -gsplit-dwarf",
                                           "clang -O2 -gdwarf-4 -gsplit-dwarf"),
                         [](const auto& build) {
                           std::string name = build.param;
                           std::erase_if(name, [](char c) { return std::isalnum(c) == 0; });
                           return name;
                         });

TEST_P(ProbedBuild, ValuesOfEveryKindAreLogged) {
  const std::string shop = Compile(kShop, command);
  std::string at_return = "shop::Price%return r=$retval weight";
  if (!kOnX86 && GetParam().ends_with("-O0")) {
    ExpectOneMessage(Run(Tracer({"--probe", at_return, shop})), 125, "has given back",
                     "probe there");
    at_return += "=$arg2:s32";
  }
  const std::string order =
      R"({"id":1,"name":"apple","colour":"kGreen","urgent":1,"delta":-3,"paid":true,)"
      R"("at":{"x":1,"y":2.5},"sizes":[1,2,3],"code":"abcd","next":"0x)";
  EXPECT_THAT(
      Probe({PlaceOf(kShop, "in_price") +
                 " weight ratio n=order->name order->sizes[2] order->at.y "
                 "order->next->colour thread_orders origin if order->id == 1",
             "shop::Price *order if order->name == \"apple\"", at_return,
             PlaceOf(kShop, "in_add") + " count_ this->total_ order.delta:x8 if count_ > 1"},
            {shop}),
      ElementsAre(::testing::StartsWith("*order=" + order),
                  R"(weight=10 ratio=2.5 n="apple" order->sizes[2]=3 order->at.y=2.5 )"
                  R"(order->next->colour="kBlue" thread_orders=1 origin={"x":3,"y":4.5})",
                  "r=12 weight=10", "r=22 weight=10",
                  R"(count_=2 this->total_=34 order.delta="0x7")"));

  EXPECT_THAT(
      Probe({"shop::Passed point label view small large.name access a b c",
             "shop::Passed%return $retval"},
            {shop}),
      ElementsAre(R"(point={"x":3,"y":4.5} label="label" view="view" small=0.25 large.name="pear" )"
                  R"(access="kRead|kRun" a=7 b=8 c=9)",
                  R"($retval={"x":41,"y":6.75})"));

  EXPECT_THAT(
      Probe({"shop::Touch order order->id order->next->name *order"}, {shop}),
      ElementsAre(R"(order="0x0" order->id=null order->next->name=null *order=null)",
                  R"(order="0xdead0000" order->id=null order->next->name=null *order=null)"));

  // Each instance of a template, and each inlined copy.
  EXPECT_THAT(Probe({PlaceOf(kShop, "in_scale") + " amount"}, {shop}),
              ElementsAre("amount=2", "amount=1.5"));
  EXPECT_THAT(Probe({"shop::Scale<double>:2 amount"}, {shop}), ElementsAre("amount=1.5"));
  EXPECT_THAT(Probe({PlaceOf(kShop, "in_twice")}, {shop}), SizeIs(2));
  EXPECT_THAT(Probe({"shop::Twice"}, {shop}), SizeIs(2));
}

TEST_P(ProbedBuild, EveryLineAgreesWithGdb) {
  if (Run({"gdb", "-batch", "-ex", "python pass"}).status != 0)
    GTEST_SKIP() << "needs gdb with Python";
  for (const std::string& source : {kShop, std::string("probed_values.c")}) {
    const std::string oracle = WEFT_SOURCE_DIR "/tests/gdb_oracle.py";
    const Outcome outcome = Run({"python3", oracle, weft, Compile(source, command), source});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Json result = Json::parse(outcome.out);
    for (const char* key : {"wrong", "other_addresses", "other_counts"})
      EXPECT_THAT(result[key], IsEmpty()) << source << key;
    EXPECT_GT(result["gdb_scalars"], 500) << source;
    EXPECT_GE(result["weft_scalars"].get<double>(), 0.9 * result["gdb_scalars"].get<double>())
        << result["lacking"];
  }
}

TEST_P(ProbedBuild, CallsHaveTheirArgumentsAndResults) {
  Trace({"--args", "shop::Par*", "--args", "shop::Price weight id=order->id $retval",
         Compile(kShop, command)});
  const std::string replay = Weft({"replay"}).out;
  for (const char* call :
       {R"(shop::Parse(text="GET /", n=5) = 0)", "shop::Parse(text=null, n=0) = -1",
        "shop::Price(weight=10, id=1) = 12", "shop::Price(weight=10, id=2) = 22"}) {
    EXPECT_THAT(replay, HasSubstr(call));
  }
  EXPECT_THAT(Hits("exit"), ElementsAre("$retval=12", "$retval=22", "$retval=0", "$retval=-1"));
}

TEST_P(ProbedBuild, ANameMeansWhatTheCompilerTookItFor) {
  const std::string source = "probed_names.cpp";
  EXPECT_THAT(
      Probe({PlaceOf(source, "in_method") + " count this->count",
             PlaceOf(source, "in_closure") + " total bound",
             PlaceOf(source, "by_reference") + " limit", PlaceOf(source, "in_static") + " count",
             "Derived::operator bool ::total", PlaceOf(source, "after_using") + " level depth",
             "Sum* $params", "Take after?",
             "../workloads/" + PlaceOf(source, "in_lambda") + " each?"},
            {Compile(source, command)}),
      ElementsAre("count=7 this->count=7", "total=20 bound=63", "limit=33", "count=7",
                  "::total=2000", "level=4 depth=5",
                  ::testing::AnyOf("parts_0=1 parts_1=2 parts_2=3", "pack_0=1 pack_1=2 pack_2=3"),
                  ::testing::MatchesRegex("after=(6|null)"),
                  ::testing::MatchesRegex("each=(8|null)")));
}

TEST_P(ProbedBuild, AGlobalIsNotTakenForWhatHidesIt) {
  const std::string source = "probed_scopes.cpp";
  const std::string program = Compile(source, command);
  EXPECT_THAT(
      Probe(
          {PlaceOf(source, "in_namespace") + " unnamed inlined used",
           PlaceOf(source, "in_template") + " width", PlaceOf(source, "in_class") + " kind field",
           PlaceOf(source, "in_closure") + " this->field", PlaceOf(source, "in_pack") + " rest_0"},
          {program}),
      ElementsAre("unnamed=1 inlined=2 used=3", "width=4", "kind=5 field=6", "this->field=6",
                  "rest_0=9"));
  if (command.front() == "clang") {  // gcc does not say where the `using` is
    EXPECT_THAT(Probe({PlaceOf(source, "before_using") + " later"}, {program}),
                ElementsAre("later=7000"));
  }
  ExpectRefused({"--probe", "Deducing::Deduced%return $retval", program}, "returns nothing",
                "list vars");
}

TEST_P(ProbedBuild, AnArgumentOfUncertainPlaceIsRightOrMissing) {
  const std::string program = Compile("probed_passing.c", command);
  EXPECT_THAT(Probe({"pass_foreign first?", "pass_led first.real?"}, {program}),
              ElementsAre(::testing::AnyOf("first=11", "first=null"),
                          ::testing::AnyOf("first.real=2.5", "first.real=null")));
  const Lines hits = Probe({"pass_* last?"}, {program});
  EXPECT_THAT(
      hits, ::testing::AllOf(SizeIs(6), Each(::testing::MatchesRegex(R"(last=(42|42\.0|null))"))));
  EXPECT_EQ(hits.at(2), "last=42");
}

// Without optimisation, only the ABI says where an argument is at the entry.
TEST_F(ProbeTest, ArgumentsAndResultsAreWhereTheAbiPutsThem) {
  for (const char* compiler : {"gcc", "clang"}) {
    if (Run({"sh", "-c", "command -v $0", compiler}).status != 0) continue;
    SCOPED_TRACE(compiler);
    Trace(
        {"--args", "pass_* given last $retval?", Compile("probed_abi.c", {compiler, "-O0", "-g"})});
    EXPECT_THAT(
        Hits("enter"),
        ElementsAre(R"(given={"x":1,"y":2,"z":3} last=42)",
                    R"(given={"v":[1,2],"range":{"low":3,"high":4}} last=42)",
                    R"(given={"v":[1,2,3,4,5]} last=42)",
                    R"(given={"real":1,"number":2,"more":3} last=42)",
                    R"(given={"v":[1,2,3]} last=42)", R"(given={"one":1,"two":[1,2]} last=42)",
                    "given=7 last=42", "given=1.5 last=42", "given=99 last=42",
                    R"(given={"x":4,"y":5,"z":6} last=42)"));
    EXPECT_THAT(
        Hits("exit"),
        ::testing::IsSupersetOf(
            {R"($retval={"x":43,"y":2,"z":3})",
             R"($retval={"v":[1,2],"range":{"low":3,"high":46}})", R"($retval={"v":[1,2,3,4,47]})",
             R"($retval={"real":1,"number":44,"more":3})", R"($retval={"v":[1,2,45]})"}));
    EXPECT_THAT(
        Probe({"result_*%return $retval?"}, {Compile("probed_abi.c", {compiler, "-O2", "-g"})}),
        ElementsAre("$retval=43", "$retval=21", ::testing::MatchesRegex(".retval=(44|null)")));
  }
}

TEST_F(ProbeTest, AnOpaqueStructThatHasTwoMeaningsIsNotGuessed) {
  std::ofstream(scratch / "other.c") << "struct item { char pad[8]; long id; } other = {{0}, 8};";
  std::ofstream(scratch / "user.c") << "struct item; void use(struct item* item) {}";
  const Argv command = {"gcc", "-g", "user.c"};
  Trace({"--probe", "use item->id", Compile(kHazards, command)});
  ExpectRefused({"--probe", "use item->id", Compile(kHazards, command + Argv{"other.c"})},
                "no member 'id'", "list vars");
}

TEST_F(ProbeTest, ASeparateDebugFileServes) {
  Compile(kShop, {"gcc", "-O2", "-g", "-gz"});
  Shell(
      "mkdir debug && objcopy --only-keep-debug program debug/program.debug && "
      "objcopy --strip-all --add-gnu-debuglink=debug/program.debug program");
  ExpectRefused({"--probe", PlaceOf(kShop, "in_price"), "./program"}, "no debug information",
                "--debug-dir");
  EXPECT_THAT(Probe({PlaceOf(kShop, "in_price") + " order->id", "shop::Price%return $retval"},
                    {"--debug-dir", scratch / "debug", "./program"}),
              ElementsAre("order->id=1", "$retval=12", "order->id=2", "$retval=22"));
}

TEST_F(ProbeTest, AMissingDwoFileIsNamed) {
  Compile(kShop, {"gcc", "-O2", "-g", "-gsplit-dwarf"});
  Shell("rm *.dwo");
  ExpectRefused({"--probe", "shop::Price weight", "./program"}, ".dwo is missing",
                "put that file there");
}

TEST_F(ProbeTest, RegistersServeWithNoDebugInformation) {
  const std::string shop = Compile(kShop, {"gcc", "-O2"});
  if (kOnX86) {
    EXPECT_THAT(
        Probe(
            {"shop::Price %esi %si:u8 $arg2:s32 %xmm0 id=*%rdi name=+8(%rdi):string if *%rdi == 2",
             "shop::Price+0 %sil:x8 if %xmm0 > 2.5", "shop::Price%return $retval %eax:x32"},
            {shop}),
        ElementsAre(R"($retval=12 %eax="0xc")",
                    R"(%esi=10 %si=10 $arg2=10 %xmm0=2.5 id=2 name="pear")",
                    R"($retval=22 %eax="0x16")"));
  } else {
    EXPECT_THAT(
        Probe({"shop::Price %w1 %x1:u8 $arg2:s32 %d0 id=*%x0 name=+8(%x0):string if *%x0 == 2",
               "shop::Price+0 %w1:x8 if %v0 > 2.5", "shop::Price%return $retval %w0:x32"},
              {shop}),
        ElementsAre(R"($retval=12 %w0="0xc")", R"(%w1=10 %x1=10 $arg2=10 %d0=2.5 id=2 name="pear")",
                    R"($retval=22 %w0="0x16")"));
  }
  ExpectRefused({"--probe", "shop::Price weight", shop}, "no debug information",
                kOnX86 ? "%rdi" : "%x0");

  Trace({"--args", "shop::Price", "--args", "shop::Parse $arg1:string $retval:s32", shop});
  EXPECT_THAT(Weft({"replay"}).out, HasSubstr(R"(shop::Parse($arg1="GET /") = 0)"));
  EXPECT_THAT(GapText("missing_values"), HasSubstr("shop::Price"));
}

TEST_F(ProbeTest, ConditionsCompareAsTheirTypesDo) {
  const std::string shop = Compile(kShop, {"gcc", "-O2", "-g"});
  const std::vector<std::pair<std::string, Lines>> cases = {
      {"order->delta < 0", {"1"}},
      {"order->delta >= -3", {"1", "2"}},
      {"order->delta<=-4", {}},
      {"order->colour == kBlue", {"2"}},
      {"order->colour != Colour::kBlue", {"1"}},
      {"order->paid == true", {"1"}},
      {"order->next == NULL", {"2"}},
      {"order->name != NULL", {"1", "2"}},
      {"order->at.y > 2.5", {"2"}},
      {"order->at.y >= -1e3", {"1", "2"}},
      {"order->code[0] == 'x'", {"2"}},
      {"order->code == \"abcd\"", {"1"}},
      {"order->code == \"abc\"", {}},
      {"order->name != \"pea\"", {"1", "2"}},
      {"order->next->id == 2", {"1"}},
      {"order->next->id != 2", {}},
      {"order->sizes[order->id] == 0x6", {"2"}}};
  Lines probes;
  Lines expected;
  for (const auto& [condition, ids] : cases) {
    probes.push_back(fmt::format("shop::Price case{}=order->id if {}", probes.size(), condition));
    for (const std::string& id : ids)
      expected.push_back(fmt::format("case{}={}", probes.size() - 1, id));
  }
  EXPECT_THAT(Probe(probes, {shop}), ::testing::UnorderedElementsAreArray(expected));
  EXPECT_THAT(Weft({"report"}).out, HasSubstr("only hits of shop::Price with order->delta < 0"));
  EXPECT_THAT(Probe({"shop::Passed a if label == \"label\"", "shop::Passed b if view == \"view!\"",
                     "shop::Passed c if small == 0.25"},
                    {shop}),
              ElementsAre("a=7", "c=9"));
  EXPECT_THAT(
      Probe({"look zero=real if real == 0", "look other=real if real != 0",
             "look less=real if real < 0"},
            {Workload("probed_hazards"), "edge"}),
      ElementsAre("zero=0", R"(other="NaN")", "other=2.5", "other=-1e+300", "less=-1e+300"));
}

TEST_F(ProbeTest, AnArgumentThatIsGoneIsRecalledFromItsOwnCall) {
  Lines expected;
  for (int level = 299; level >= 0; --level) expected.push_back(fmt::format("level={}", level));
  const Lines hits =
      Probe({PlaceOf(kHazards, "after_descent") + " level"}, {Workload("probed_hazards"), "deep"});
  ASSERT_EQ(hits.size(), expected.size());
  // Two calls can share a slot of the table, and the outer one is then null.
  size_t recalled = 0;
  for (size_t i = 0; i < hits.size(); ++i) {
    EXPECT_THAT(hits[i], ::testing::AnyOf(expected[i], "level=null"));
    recalled += hits[i] == expected[i] ? 1 : 0;
  }
  EXPECT_GE(recalled, 270);
  EXPECT_EQ(GapCount("missing_values"), hits.size() - recalled);
}

TEST_F(ProbeTest, AResultThatTheOptimiserHasDroppedIsNotLogged) {
  scratch.Write("dead.c",
                "volatile int sink;\n"
                "__attribute__((noinline)) static int unused(int n) { sink = n; return n * 7; }\n"
                "__attribute__((noinline)) static int used(int n) { sink = n; return n * 7; }\n"
                "int main(int argc, char** argv) { unused(argc); sink = used(argc); return 0; }\n");
  if (Run({"clang", "-O2", "-g", "dead.c", "-o", "dead"}).status != 0)
    GTEST_SKIP() << "needs clang";
  ExpectRefused({"--probe", "unused%return $retval", "./dead"}, "no caller is seen to use it",
                "$retval?");
  EXPECT_THAT(Probe({"used%return $retval"}, {"./dead"}), ElementsAre("$retval=7"));
}

// gcc's caller keeps a value of its own in the result's register, as the clone leaves that alone.
TEST_F(ProbeTest, ACallersValueIsNotTakenForTheResultOfAClone) {
  scratch.Write("clone.c",
                "long total; volatile long sink;\n"
                "__attribute__((noinline)) static long add(long n) { total += n; return n * 7; }\n"
                "int main(int argc, char** argv) {\n"
                "  for (long i = 0; i < argc + 1; ++i) add(i + 1);\n"
                "  return sink;\n}\n");
  Shell("gcc -O2 -g clone.c -o clone");
  EXPECT_THAT(Probe({"add%return $retval?"}, {"./clone"}),
              ElementsAre(::testing::AnyOf("$retval=7", "$retval=null"),
                          ::testing::AnyOf("$retval=14", "$retval=null")));
}

TEST_F(ProbeTest, ALibrarysVariableIsReadWhereTheProgramHasCopiedIt) {
  const std::string source = "probed_library.c";
  const std::string library =
      Compile(source, {"gcc", "-O2", "-g", "-shared", "-fPIC", "-DLIBRARY"}, "liblevel.so");
  const std::string linked = Compile(source, {"gcc", "-O2", "-g", "-no-pie", "-fno-pie", library});
  EXPECT_THAT(Probe({"raise_level step shared_level", "main shared_level"}, {linked}),
              ElementsAre("shared_level=1", "step=2 shared_level=40"));

  const std::string loads = Compile(source, {"gcc", "-O2", "-DLOADS"}, "loads");
  EXPECT_THAT(Probe({"raise_level@liblevel step"}, {loads, library}),
              ElementsAre("step=10", "step=11"));
  // All or nothing, when it loads.
  EXPECT_THAT(Probe({"raise_level@liblevel step", "raise_level@liblevel stop"}, {loads, library}),
              IsEmpty());
  EXPECT_THAT(GapText("refused_probes"), HasSubstr("did you mean step?"));
  EXPECT_THAT(Probe({"raise_level@libother"}, {loads, library}), IsEmpty());
  EXPECT_THAT(GapText("unmatched_patterns"), HasSubstr("raise_level@libother"));
}

TEST_F(ProbeTest, CopiesOfALineThatGdbLeavesOutAreAGap) {
  scratch.Write("copies.c",
                "volatile int sink;\nint main(void) {\n#pragma GCC unroll 4\n  for (int i = 0; i < "
                "4; ++i) {\n"
                "    sink = i;\n  }\n}\n");
  Shell("gcc -O2 -g copies.c -o copies");
  const size_t hits = Probe({"copies.c:5 i"}, {"./copies"}).size();
  EXPECT_LT(hits, 4);
  EXPECT_EQ(GapCount("refused_probes"), 4 - hits);
  EXPECT_THAT(Probe({"copies.c:5 i"}, {"--probe-copies", "./copies"}),
              ElementsAre("i=0", "i=1", "i=2", "i=3"));
  EXPECT_EQ(GapCount("refused_probes"), 0);
}

TEST_F(ProbeTest, CopiesOfAnInlinedEntryAreAGapToo) {
  scratch.Write("copies.c",
                "volatile int sink;\nstatic inline void put(int n) {\n  sink = n;\n}\n"
                "int main(void) {\n#pragma GCC unroll 4\n"
                "  for (int i = 0; i < 4; ++i) put(i);\n}\n");
  Shell("gcc -O2 -g copies.c -o copies");
  const size_t hits = Probe({"put n"}, {"./copies"}).size();
  EXPECT_EQ(GapCount("refused_probes"), 4 - hits);
  EXPECT_THAT(Probe({"put n"}, {"--probe-copies", "./copies"}),
              ElementsAre("n=0", "n=1", "n=2", "n=3"));
}

TEST_F(ProbeTest, ManyLargeVariablesAreCutToFit) {
  std::string source = "struct big { char* names[40]; } ;\nint main(void) {\n";
  for (int i = 0; i < 60; ++i) source += fmt::format("  struct big v{} = {{{{\"n{}\"}}}};\n", i, i);
  scratch.Write("many.c", source + "  return 0;\n}\n");
  Shell("gcc -g many.c -o many");
  Trace({"--probe", "many.c:63 $vars", "--probe", "many.c:63 v7", "./many"});
  const std::vector<Json> hits = Events();
  ASSERT_THAT(hits, SizeIs(2));
  EXPECT_THAT(hits[0]["fields"], SizeIs(60));
  EXPECT_EQ(hits[0]["fields"]["v59"]["names"].front(), "n59");
  EXPECT_THAT(hits[1]["fields"]["v7"]["names"], SizeIs(17));
  EXPECT_EQ(hits[1]["fields"]["v7"]["names"].back(), "…");
}

TEST_F(ProbeTest, AFilterKeepsTheValuesOfTheCallsThatItKeeps) {
  const std::string shop = Compile(kShop, {"gcc", "-O0", "-g"});
  Trace({"--args", "shop::Next", "--args", "shop::Forgets", "--depth", "1", shop});
  const Lines entries = Hits("enter");
  ASSERT_THAT(entries, SizeIs(80));
  EXPECT_EQ(entries.back(), "gone=79");
  EXPECT_EQ(Hits("exit").back(), "$retval=82");
  for (const Json& kind : Info()["events"])
    EXPECT_THAT(kind["name"].get<std::string>(), Not(HasSubstr("Next")));

  Trace(
      {"--args", "slow_path", "--args", "handle_request", "--min-time", "10ms", Workload("spike")});
  EXPECT_THAT(Hits("enter", {"--function", "slow_path"}), SizeIs(1));
  EXPECT_THAT(Hits("enter").front(), HasSubstr("="));
  EXPECT_LT(scratch.Read("weft.data").size(), 4096);
}

TEST_F(ProbeTest, ValuesGroupCallsAndHits) {
  Trace({"--args", "shop::Price", "--probe", "shop::Forgets gone", Workload("probed_shop")});
  EXPECT_THAT(Weft({"report", "--by-value", "weight"}).out,
              ::testing::ContainsRegex(" 2 +100.00%.* 10\n"));
  EXPECT_THAT(Weft({"report", "--histogram", "gone"}).out, HasSubstr("80 hits"));
  EXPECT_EQ(Info()["counts"]["probe_hits"], 80);
  EXPECT_THAT(Hits("enter"), Each(HasSubstr("weight=10 ratio=2.5")));
}

TEST_F(ProbeTest, DebiansCLibraryIsProbedByItsDebugPackage) {
  if (Weft({"list", "vars", "getenv", "-x", fmt::format("/lib/{}-linux-gnu/libc.so.6", kThisCpu)})
          .out.find("const char*") == std::string::npos) {
    GTEST_SKIP() << "needs libc6-dbg";
  }
  launch.environment = {"TZ=UTC0"};
  EXPECT_THAT(Probe({"getenv%return $retval if $retval == \"UTC0\"", "getenv name"}, {"date"}),
              ::testing::IsSupersetOf({R"(name="TZ")", R"($retval="UTC0")"}));
  Trace({"--args", "setlocale", "date"});
  EXPECT_THAT(Weft({"replay"}).out, HasSubstr(R"(setlocale(category=6, locale=""))"));
}

TEST_F(ProbeTest, DebiansPythonIsProbedByItsDebugPackage) {
  const std::string python = "/usr/bin/python3.11";
  if (Weft({"list", "vars", "PyLong_FromString", "-x", python}).out.find("pend") ==
      std::string::npos) {
    GTEST_SKIP() << "needs python3.11-dbg";
  }
  const Lines hits = Probe({"PyLong_FromString str base if str == \"31337\"",
                            "PyLong_FromString%return type=$retval->ob_type->tp_name if "
                            "$retval->ob_type->tp_basicsize > 0"},
                           {python, "-c", "int('313' + '37', 12)"});
  EXPECT_THAT(hits, Contains(R"(str="31337" base=12)"));
  EXPECT_THAT(hits, Contains(R"(type="int")"));
}

}  // namespace
}  // namespace weft::testing
