// Where names come from, and that they are never another file's.
#include <sys/resource.h>

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "e2e/weft_test.h"

namespace weft::testing {
namespace {

class Names : public AnyUserTest {
 protected:
  // Records ./program, a stripped copy of shares that `script` has prepared from ./full.
  double NamedShare(const std::string& workload, const std::string& script,
                    const Argv& options = {}) {
    Shell("cp " + Workload(workload) +
          " full; objcopy --only-keep-debug full names.debug; "
          "objcopy --strip-all full program; " +
          script + "; rm full");
    Record(options + Argv{"./program", "0.2"});
    return Folded().ShareWith(";main;big_top;big_mid;big_leaf;");
  }
};
FOR_BOTH_USERS(Names);

TEST_P(Names, StrippedFunctionIsOneRowNamedByItsStart) {
  const std::string symbols = Run({"nm", Workload("shares")}).out;
  const size_t end = symbols.find(" T big_leaf");
  const auto start = ParseInteger<uint64_t>(symbols.substr(end - 16, 16), 16).value();
  Record({Workload("shares-stripped"), "0.4"});
  const Json report = WeftJson({"report"});
  const Json top = report["functions"][0];
  EXPECT_EQ(top["name"], fmt::format("shares-stripped+{:#x}", start));
  EXPECT_EQ(top["module"], "shares-stripped");
  EXPECT_NEAR(top["self_samples"].get<double>() / report["samples"].get<double>(), 0.6, 0.08);
  EXPECT_GE(GapCount("missing_symbols"), 10);
}

TEST_P(Names, ComeFromADebugLink) {
  EXPECT_GT(NamedShare("shares", "objcopy --add-gnu-debuglink=names.debug program"), 0.45);
  EXPECT_THAT(WeftJson({"report", "--by", "line"})["rows"][0]["file"].get<std::string>(),
              ::testing::EndsWith("/shares.c"));
}

TEST_P(Names, ComeFromADebugLinkByChecksumAlone) {
  EXPECT_GT(
      NamedShare(
          "shares-no-build-id",
          "objcopy --add-gnu-debuglink=names.debug program; mkdir .debug; mv names.debug .debug"),
      0.45);
}

TEST_P(Names, ComeFromADebugFileByBuildId) {
  EXPECT_GT(NamedShare("shares",
                       R"(id=$(readelf -n full | awk '/Build ID/ {print $3}'); rest=${id#??}
                          mkdir -p debug/.build-id/${id%$rest}
                          mv names.debug debug/.build-id/${id%$rest}/$rest.debug)",
                       {"--debug-dir", "debug"}),
            0.45);
}

TEST_P(Names, ComeFromMiniDebugInfo) {
  EXPECT_GT(NamedShare("shares",
                       "objcopy --strip-debug names.debug; xz names.debug; "
                       "objcopy --add-section .gnu_debugdata=names.debug.xz program"),
            0.45);
}

TEST_P(Names, NeverComeFromAnotherBuildsDebugFile) {
  for (const char* workload : {"shares", "shares-no-build-id"}) {
    EXPECT_EQ(NamedShare(workload,
                         "objcopy --add-gnu-debuglink=names.debug program; "
                         "objcopy --only-keep-debug " +
                             Workload("shares-debug-frame") + " names.debug"),
              0);
    EXPECT_GT(GapCount("missing_symbols"), 0);
  }
}

int LineOf(std::string_view comment) {
  const std::string source = ReadFile(WEFT_SOURCE_DIR "/tests/workloads/inlined.cpp").value();
  return 1 + static_cast<int>(std::ranges::count(source.substr(0, source.find(comment)), '\n'));
}

TEST_P(Names, IncludeInlinedFunctionsAndTheirLines) {
  for (const char* program : {"inlined", "inlined-dwarf4", "inlined-clang"}) {
    if (!HasWorkload(program)) continue;
    SCOPED_TRACE(program);
    Record({Workload(program)});
    const Stacks stacks = Folded();
    EXPECT_GT(stacks.ShareWith(";main;shop::Cart::Total(double) const;shop::Price();"
                               "shop::(anonymous namespace)::Weigh"),
              0.9)
        << stacks;
    const Json lines = WeftJson({"report", "--by", "line"});
    EXPECT_EQ(lines["rows"][0]["line"], LineOf("// hot line"));
    EXPECT_EQ(lines["rows"][0]["file"], WEFT_SOURCE_DIR "/tests/workloads/inlined.cpp");
    EXPECT_EQ(lines["functions"][0]["inlined"], true);
    EXPECT_EQ(Row(lines["rows"], "shop::Price()")["line"], LineOf("// call of Weigh"));
    const Json physical = WeftJson({"report", "--by", "line", "--no-inline"});
    EXPECT_EQ(physical["rows"][0]["line"], LineOf("// call of Price"));
    EXPECT_EQ(physical["functions"][0]["symbol"], "_ZNK4shop4Cart5TotalEd");
  }
}

TEST_P(Names, OfRustAreDemangledInBothSchemes) {
  if (!HasWorkload("rust_v0")) GTEST_SKIP() << "rustc is not installed";
  for (const char* program : {"rust_legacy", "rust_v0"}) {
    Record({Workload(program)});
    EXPECT_THAT(WeftJson({"report"})["functions"][0]["name"].get<std::string>(),
                ::testing::AnyOf("rust_names::sieve::Counter<T>::spin",
                                 "<rust_names::sieve::Counter<u64>>::spin"));
    EXPECT_GT(Folded().ShareWith(";rust_names::main;"), 0.9);
  }
}

TEST_P(Names, FollowLibrariesThatReplaceEachOtherAtOneAddress) {
  for (const char* suffix : {".so", "-no-build-id.so"}) {
    for (const Argv& copy : {Argv{}, Argv{"./plugin.so"}}) {
      for (const Argv& mode : {Argv{}, Argv{"--lazy-conversion"}}) {
        SCOPED_TRACE(fmt::format("{} {} {}", suffix, fmt::join(copy, ""), fmt::join(mode, "")));
        const Argv command = {Workload("plugins"), Workload(std::string("alpha") + suffix),
                              Workload(std::string("omega") + suffix)};
        EXPECT_EQ(Record(mode + command + copy).out, "same address: yes\n");
        const Stacks stacks = Folded();
        EXPECT_NEAR(stacks.With(";main;run_plugin;burn_alpha;"), 200, 40) << stacks;
        EXPECT_NEAR(stacks.With(";main;run_plugin;burn_omega;"), 100, 25) << stacks;
      }
    }
  }
}

TEST_P(Names, OutliveTheBinaryAndTheUser) {
  const std::string program = Workload("shares");
  Record({program, "0.2"});
  const std::string before = Weft({"report", "--by", "line"}).out;
  std::filesystem::remove(program);
  std::filesystem::copy_file(Workload("places"), program);
  EXPECT_THAT(before, HasSubstr("shares.c:"));
  EXPECT_EQ(Weft({"report", "--by", "line"}).out, before);
}

TEST_P(Names, SurviveTheDeletionOfARunningProgram) {
  const std::string program = Workload("latecomers");
  Child target = Start({program, "30"});
  target.AwaitOut("ready");
  std::filesystem::remove(program);
  std::filesystem::copy_file(Workload("shares"), program);
  Record({"-p", std::to_string(target.pid()), "--duration", "300ms"});
  EXPECT_GT(Folded().With(";burn_early_thread;"), 20);
}

TEST_P(Names, SurviveANewTimeOnAFileTooLargeToCopy) {
  Shell("cp " + Workload("places") + " large; truncate -s 5M large");
  Child recorder = Start(Recorder({"--lazy-conversion", "sh", "-c", "./large signal; cat"}));
  recorder.AwaitOut("done");
  Shell("touch large");
  EXPECT_EQ(recorder.Finish().status, 0);
  EXPECT_GT(Folded().With(";handler;leaf;"), 200);
}

TEST_P(Names, OfMoreProgramsThanThereAreDescriptors) {
  Shell("for i in $(seq 150); do cp " + Workload("shares") + " copy$i; done");
  launch.before_exec = [] {
    const rlimit few{128, 128};
    setrlimit(RLIMIT_NOFILE, &few);
  };
  if (sysconf(_SC_NPROCESSORS_ONLN) > 8) GTEST_SKIP() << "the rings would take those descriptors";
  Record({"sh", "-c", "for program in copy*; do ./$program 0.01; done"});
  EXPECT_THAT(Info()["gaps"].dump(), Not(HasSubstr("/copy")));
  // Of any leaf: a round is as long as a period here, so the samples keep step with the rounds.
  EXPECT_NEAR(Folded().With("_leaf;"), 1500, 400);
}

// A stand-in for the image: the running kernel's build id, and one symbol over all of its code.
TEST_F(RootTest, KernelNamesComeFromVmlinuxIfItIsTheRunningOne) {
  Record({Workload("places"), "kernel"});
  const Json info = Info();
  std::string build_id;
  for (const Json& module : info["modules"]) {
    if (module["path"] == "[kernel]") build_id = module.value("build_id", "");
  }
  if (build_id.empty()) GTEST_SKIP() << "this kernel has no build id";
  scratch.Write("image.s",
                ".text\n.globl all_of_linux\n.type all_of_linux, %function\n"
                "all_of_linux: nop\n.size all_of_linux, 0x8000000\n");
  Shell(
      "as image.s -o image.o; ld -e 0 image.o -o other --build-id=sha1; "
      "ld -e 0 image.o -o vmlinux --build-id=0x" +
      build_id);
  Record({"--vmlinux", "vmlinux", Workload("places"), "kernel"});
  EXPECT_GT(Folded().ShareWith(";all_of_linux_[k];"), 0.8);
  ExpectOneMessage(Run(Recorder({"--vmlinux", "other", "true"})), 125, "not the running kernel",
                   "kallsyms");
}

}  // namespace
}  // namespace weft::testing
