// A perf.data or a program names a file, and something else is there.
#include "hostile/hostile_test.h"

namespace weft::testing {
namespace {

class PlantedInputs : public HostileInputTest {
 protected:
  void TearDown() override { unlink(map.c_str()); }

  // `script` makes $map, perhaps from the file `lines`.
  std::string GapsWithMap(const std::string& script) const {
    PerfWriter writer = PerfDataOf("//anon");
    writer.Sample(1, getpid(), kCodeAt);
    scratch.Write("weft.data", writer.AsFile());
    Shell(
        fmt::format("map={}; rm -f $map; echo '{:x} 10 listed' > lines; {}", map, kCodeAt, script));
    return Gaps();
  }

  const std::string map = fmt::format("/tmp/perf-{}.map", getpid());
};

TEST_F(PlantedInputs, AJitMapIsReadOnlyIfItIsAPlainFileOfFairSize) {
  GapsWithMap("cp lines $map");
  EXPECT_EQ(Folded().With(";listed;"), 1);
  for (const auto& [script, problem] :
       {std::pair("mkfifo $map", " is not a regular file"),
        {"ln -s $PWD/lines $map", " is not a regular file"},
        {"cp lines $map; truncate -s 513M $map", " is larger than"}}) {
    EXPECT_THAT(GapsWithMap(script), HasSubstr(map + problem));
    EXPECT_EQ(Folded().With(";listed;"), 0);
  }
}

TEST_F(PlantedInputs, AnotherUsersJitMapServesOnlyTheirOwnRecording) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  EXPECT_THAT(GapsWithMap("install -o 65534 lines $map"), HasSubstr("belongs to another user"));
  EXPECT_EQ(Folded().With(";listed;"), 0);
  Shell("chown 65534 weft.data");
  EXPECT_EQ(Folded().With(";listed;"), 1);
}

TEST_F(PlantedInputs, NoFileOfAPerfDataIsWaitedOnOrReadForEver) {
  constexpr uint64_t kKernelAt = 0xffffffff81000000;
  PerfWriter writer = PerfDataOf(scratch / "program");
  writer.Map(0, getpid(), 0x1000, 0x1000, 0, scratch / "jit-7.dump");
  writer.Map(0, -1, kKernelAt, 0x100000, kKernelAt, "[kernel.kallsyms]_text");
  for (const uint64_t address : {kCodeAt, kKernelAt}) writer.Sample(1, getpid(), address);
  const auto plant = [&](std::string_view command) {
    Shell(fmt::format(
        "rm -rf perf program jit-7.dump; mkdir -p perf/kcore_dir; for name in program jit-7.dump "
        "perf/program perf/jit-7.dump perf/kcore_dir/kallsyms; do {} $name; done",
        command));
    scratch.Write("perf/data", writer.AsFile());
  };
  for (const char* command : {"mkfifo", "ln -s /dev/zero", "truncate -s 1T"}) {
    plant(command);
    EXPECT_THAT(Gaps("perf"), HasSubstr("program with no name")) << command;
  }
  plant("echo ffffffff81000000 T _text >");
  EXPECT_EQ(Folded({"perf"}).With("_text"), 1);
}

TEST_F(PlantedInputs, ALinkToADebugFileDoesNotLeadToAFifo) {
  Workload("probed_values");
  Shell(R"(objcopy --only-keep-debug bin/probed_values linked.debug
           objcopy --strip-debug --add-gnu-debuglink=linked.debug bin/probed_values linked
           printf 'shared.debug\00012345678901234567890' > link
           objcopy --add-section .gnu_debugaltlink=link bin/probed_values sharing)");
  SampleProgram("linked");
  EXPECT_GT(Folded().With(";choose;clamp"), 0);
  Shell("rm linked.debug; mkfifo linked.debug shared.debug");
  EXPECT_EQ(Folded().With(";choose;clamp"), 0);
  for (const char* program : {"linked", "sharing"}) {
    SampleProgram(program);
    EXPECT_GT(Folded().With(";choose"), 0) << program;
    EXPECT_EQ(Weft({"list", "functions", "-x", program}).status, 0) << program;
  }
}

// With its name in the skeleton itself, weft cannot steer libdw's search for the split unit.
TEST_F(PlantedInputs, ASkeletonUnitDoesNotLeadToAFifo) {
  if (Run({"clang", "--version"}).status != 0) GTEST_SKIP() << "needs clang";
  Shell("clang -O2 -gdwarf-4 -gsplit-dwarf -fsplit-dwarf-inlining -S -o program.s " WEFT_SOURCE_DIR
        "/tests/workloads/probed_values.c");
  // The name is as long as the offset that it replaces, so that nothing moves.
  Shell(R"(sed -i -e 's/\(long\|word\).*skel_string.*DW_AT_GNU_dwo_name/asciz "dwo"/' \
                  -e '/DW_AT_GNU_dwo_name/{n;s/byte.*DW_FORM_strp/byte 8/}' program.s
           grep -q '"dwo"' program.s; clang program.s -o program; mkfifo dwo)");
  SampleProgram("program");
  EXPECT_GT(Folded().With(";choose;clamp"), 0);
}

}  // namespace
}  // namespace weft::testing
