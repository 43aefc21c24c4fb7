// The unwinder on this process's own stack, against the C++ runtime's unwinder.
#include <dwarf.h>
#include <execinfo.h>
#include <gmock/gmock.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <bit>
#include <random>
#include <thread>

#include "base/files.h"
#include "inject/cpu.h"
#include "process/procfs.h"
#include "symbols/hidden_code.h"
#include "unwind/dwarf_expression.h"
#include "unwind/unwinder.h"

namespace weft::testing {
namespace {

struct Snapshot {
  Registers registers;
  std::string stack;
  std::vector<uint64_t> callers;  // return addresses, by backtrace()
};

// A stack holds the sanitizer's guard zones, so it must be copied unchecked.
[[gnu::noinline, gnu::no_sanitize_address]] void Capture(Snapshot& snapshot) {
  ucontext_t context;
  getcontext(&context);
#ifdef __x86_64__
  const auto& saved = context.uc_mcontext.gregs;
  for (const auto& [number, index] : {std::pair<int, int>{3, REG_RBX},
                                      {6, REG_RBP},
                                      {7, REG_RSP},
                                      {12, REG_R12},
                                      {13, REG_R13},
                                      {14, REG_R14},
                                      {15, REG_R15}}) {
    snapshot.registers.values[number] = saved[index];
  }
  snapshot.registers.pc = saved[REG_RIP];
#else
  std::ranges::copy(context.uc_mcontext.regs, snapshot.registers.values.begin());
  snapshot.registers.values[kStackPointer] = context.uc_mcontext.sp;
  snapshot.registers.pc = context.uc_mcontext.pc;
#endif
  pthread_attr_t attributes;
  void* base = nullptr;
  size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &base, &size);
  pthread_attr_destroy(&attributes);
  const volatile char* bytes = static_cast<char*>(base);
  for (size_t at = snapshot.registers.sp() - reinterpret_cast<uint64_t>(base); at < size; ++at) {
    snapshot.stack.push_back(bytes[at]);
  }
  std::array<void*, 100> addresses{};
  const int count = backtrace(addresses.data(), addresses.size());
  for (int i = 0; i < count; ++i)
    snapshot.callers.push_back(reinterpret_cast<uint64_t>(addresses[i]));
}

class OwnStack : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const CodeMapping& mapping : ReadCodeMappings(getpid())) {
      // On AArch64, a signal handler returns to the vdso.
      const auto file = OpenFile::Adopt(mapping.path == "[vdso]" ? MemoryFile(OwnVdsoImage())
                                                                 : OpenRegularFile(mapping.path));
      if (!file) continue;
      const auto table =
          std::make_shared<UnwindTable>(std::make_shared<Binary>(Binary{file, mapping.path}));
      biases.push_back(mapping.start - mapping.file_offset);
      code.Assign(
          mapping.start, mapping.end,
          {.bias = biases.back(), .table = table, .module = static_cast<uint32_t>(biases.size())});
    }
  }

  // Through libc's own optimised frames, on a thread whose whole stack is known.
  static Snapshot ThroughQsort(void (*inside)()) {
    static void (*action)();
    action = inside;
    latest = {};
    std::thread([] {
      std::array<int, 2> numbers = {2, 1};
      qsort(numbers.data(), numbers.size(), sizeof(int), [](const void*, const void*) {
        if (latest.stack.empty()) action();
        return 0;
      });
    }).join();
    return latest;
  }

  void ExpectSameCallers(const Snapshot& snapshot) {
    std::vector<UnwoundFrame> frames;
    ASSERT_EQ(Unwind(code, snapshot.registers, snapshot.stack, frames), UnwindEnd::kRoot);
    ASSERT_GE(frames.size(), 6);
    // From the root, as a sanitizer adds a frame of its own to backtrace().
    ASSERT_NEAR(snapshot.callers.size(), frames.size(), 1);
    for (size_t i = 1; i < frames.size(); ++i) {
      const UnwoundFrame& frame = frames[frames.size() - i];
      EXPECT_LE(
          snapshot.callers[snapshot.callers.size() - i] - (biases[frame.module - 1] + frame.offset),
          1)
          << i;
    }
  }

  static inline Snapshot latest;
  std::vector<uint64_t> biases;
  CodeMap code;
};

TEST_F(OwnStack, MatchesBacktrace) {
  ExpectSameCallers(ThroughQsort([] { Capture(latest); }));
}

TEST_F(OwnStack, MatchesBacktraceThroughASignal) {
  ExpectSameCallers(ThroughQsort([] {
    signal(SIGUSR2, [](int) { Capture(latest); });  // NOLINT(bugprone-signal-handler): raised here
    raise(SIGUSR2);
  }));
}

TEST_F(OwnStack, ShorterCopyGivesAPrefixAndNeverAGuess) {
  const Snapshot snapshot = ThroughQsort([] { Capture(latest); });
  std::vector<UnwoundFrame> whole;
  std::vector<UnwoundFrame> frames;
  Unwind(code, snapshot.registers, snapshot.stack, whole);
  for (size_t size = 0; size < std::min<size_t>(snapshot.stack.size(), 8192); size += 4) {
    const UnwindEnd end =
        Unwind(code, snapshot.registers, std::string_view(snapshot.stack).substr(0, size), frames);
    ASSERT_LE(frames.size(), whole.size());
    ASSERT_TRUE(std::equal(frames.begin(), frames.end(), whole.begin())) << size;
    ASSERT_EQ(end, frames.size() == whole.size() ? UnwindEnd::kRoot : UnwindEnd::kOutOfStack)
        << size;
  }
}

TEST_F(OwnStack, AThreadThatHasYetToRunIsItsOwnRoot) {
  const int pid = fork();
  if (pid == 0) {
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0) std::thread([] {}).join();
    _exit(0);
  }
  int status = 0;
  waitpid(pid, &status, 0);
  if (!WIFSTOPPED(status)) GTEST_SKIP() << "needs ptrace";
  ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
  ptrace(PTRACE_CONT, pid, 0, 0);
  waitpid(pid, &status, 0);
  uint64_t message = 0;
  ASSERT_EQ(ptrace(PTRACE_GETEVENTMSG, pid, 0, &message), 0);
  const int tid = static_cast<int>(message);
  waitpid(tid, &status, __WALL);

  const auto unwind = [&](int task) {
    ThreadRegisters registers{};
    iovec room{&registers, sizeof registers};
    EXPECT_EQ(ptrace(PTRACE_GETREGSET, task, NT_PRSTATUS, &room), 0);
    std::vector<UnwoundFrame> frames;
    const UnwindEnd end = Unwind(code, ForUnwinding(registers), "", frames);
    return std::pair(end, frames.size());
  };
  EXPECT_EQ(unwind(tid), std::pair(UnwindEnd::kRoot, size_t{1}));
  EXPECT_NE(unwind(pid).first, UnwindEnd::kRoot);
  kill(pid, SIGKILL);
  waitpid(tid, &status, __WALL);
  waitpid(pid, &status, 0);
}

TEST_F(OwnStack, TheFirstInstructionOfAProcessIsItsRoot) {
  const auto* loader = std::bit_cast<const Elf64_Ehdr*>(getauxval(AT_BASE));
  for (const uint64_t entry : {getauxval(AT_ENTRY), getauxval(AT_BASE) + loader->e_entry}) {
    std::vector<UnwoundFrame> frames;
    EXPECT_EQ(Unwind(code, {.pc = entry}, "", frames), UnwindEnd::kRoot);
    EXPECT_EQ(frames.size(), 1);
  }
}

TEST_F(OwnStack, GarbageAlwaysEndsInMappedCode) {
  std::mt19937_64 random(1);
  constexpr uint64_t kBase = 0x7000'0000;
  const auto word = [&] {
    const CodeMap::Range& range = code.ranges()[random() % code.ranges().size()];
    return random() % 3 == 0 ? kBase + (random() % 256 * 8)
                             : range.start + (random() % (range.end - range.start));
  };
  std::vector<UnwoundFrame> frames;
  for (int round = 0; round < 2000; ++round) {
    Registers registers{.pc = word()};
    std::ranges::generate(registers.values, word);
    registers.values[kStackPointer] = kBase;
    std::array<uint64_t, 256> stack{};
    std::ranges::generate(stack, word);
    Unwind(code, registers, {reinterpret_cast<const char*>(stack.data()), sizeof stack}, frames);
    ASSERT_FALSE(frames.empty());
    for (size_t i = 1; i < frames.size(); ++i) ASSERT_NE(frames[i].module, 0);
  }
}

TEST(DwarfExpression, ReadsOnlyWhatIsKnown) {
  Registers registers;
  registers.values[kStackPointer] = 0x1000;
  const uint64_t saved = 42;
  const StackCopy stack{0x1000, {reinterpret_cast<const char*>(&saved), sizeof saved}};
  const ExpressionInput input{registers, kPreservedRegisters, stack, 0x2000};
  const Dwarf_Op sp{DW_OP_bregx, kStackPointer};
  EXPECT_EQ(Evaluate({sp, {DW_OP_deref}, {DW_OP_lit3}, {DW_OP_shl}, {DW_OP_plus_uconst, 1}}, input),
            337);
  EXPECT_EQ(Evaluate({{DW_OP_call_frame_cfa}, sp, {DW_OP_swap}, {DW_OP_minus}, {DW_OP_neg}}, input),
            0x1000);
  EXPECT_EQ(Evaluate({sp, {DW_OP_plus_uconst, 1}, {DW_OP_deref}}, input), std::nullopt);
  EXPECT_EQ(Evaluate({{DW_OP_breg0}}, input), std::nullopt);
  EXPECT_EQ(Evaluate({{DW_OP_lit1}, {DW_OP_plus}}, input), std::nullopt);
  EXPECT_EQ(Evaluate({{DW_OP_skip, static_cast<uint64_t>(-3)}}, input), std::nullopt);
}

}  // namespace
}  // namespace weft::testing
