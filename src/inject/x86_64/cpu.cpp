#include "inject/cpu.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <linux/audit.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>

#include "base/bytes.h"
#include "inject/x86_64/restart.h"
#include "runtime/site_abi.h"

namespace weft {
namespace {

constexpr uint64_t kDetourFrameWords = 16;

}  // namespace

SystemCall SystemCallOf(const ThreadRegisters& r) {
  return {static_cast<int>(r.orig_rax), {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
}

int64_t ResultOf(const ThreadRegisters& registers) { return static_cast<int64_t>(registers.rax); }

uint64_t ProgramCounterOf(const ThreadRegisters& registers) { return registers.rip; }
uint64_t StackPointerOf(const ThreadRegisters& registers) { return registers.rsp; }
uint64_t LinkRegisterOf(const ThreadRegisters& /*registers*/) { return 0; }
uint64_t RingRegisterOf(const ThreadRegisters& registers) { return registers.gs_base; }
void SetProgramCounter(ThreadRegisters& registers, uint64_t address) { registers.rip = address; }

Registers ForUnwinding(const ThreadRegisters& registers) {
  const ThreadRegisters& r = registers;
  return {{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
           r.r13, r.r14, r.r15, r.rip},
          r.rip};
}

bool IsAfterSystemCall(const ThreadRegisters& registers) {
  return SystemCallOf(registers).number >= 0;
}

// A frame is a return address and then a context, which points at the vector registers just above.
std::vector<SignalFrame> FindSignalFrames(std::string_view stack, uint64_t address) {
  constexpr uint64_t kGeneral = offsetof(ucontext_t, uc_mcontext.gregs);
  constexpr uint64_t kVectors = offsetof(ucontext_t, uc_mcontext.fpregs);
  constexpr uint64_t kFarthestVectors = 1024;
  constexpr uint16_t kUserCodeSegment = 0x33;
  const auto word = [&](uint64_t offset) {
    return ByteCursor(stack.substr(offset)).Fixed<uint64_t>();
  };
  std::vector<SignalFrame> frames;
  for (uint64_t at = (0 - address) % 16; at + kVectors + 8 <= stack.size(); at += 16) {
    const uint64_t vectors = word(at + kVectors);
    if (vectors - (address + at + kVectors) > kFarthestVectors || vectors % 64 != 0 ||
        static_cast<uint16_t>(word(at + kGeneral + (8 * REG_CSGSFS))) != kUserCodeSegment) {
      continue;
    }
    const uint64_t place = at + kGeneral + (8 * REG_RIP);
    frames.push_back({word(place), address + place, word(at + kGeneral + (8 * REG_RSP))});
  }
  return frames;
}

std::string_view DetourCode() {
  using std::string_view_literals::operator""sv;
  return "\x0f\x05"                          // syscall
         "\x58\x5f\x5e\x5a\x41\x5a"          // pop %rax, %rdi, %rsi, %rdx, %r10
         "\x0f\x05\x58"                      // syscall, to unblock signals; pop their set
         "\x58\x5f\x5e\x5a\x59"              // pop %rax, %rdi, %rsi, %rdx, %rcx
         "\x41\x58\x41\x59\x41\x5a\x41\x5b"  // pop %r8, %r9, %r10, %r11
         "\xc2\x80\x00"sv;                   // ret $kRedZone
}

DetourFrame MakeDetourFrame(const ThreadRegisters& original, const VectorState& /*vectors*/,
                            uint64_t blocked_signals) {
  const uint64_t address = original.rsp - kRedZone - (kDetourFrameWords * 8);
  ThreadRegisters r = original;
  if (WillRestart(r)) {
    r.rax = ResultOf(r) == kRestartFromBlock ? SYS_restart_syscall : r.orig_rax;
    r.rip -= kSystemCallSize;
  }
  ByteWriter frame;
  frame.Fixed(std::array<uint64_t, kDetourFrameWords>{
      SYS_rt_sigprocmask, SIG_SETMASK, address + (5 * sizeof(uint64_t)), 0, sizeof blocked_signals,
      blocked_signals, r.rax, r.rdi, r.rsi, r.rdx, r.rcx, r.r8, r.r9, r.r10, r.r11, r.rip});
  return {address, frame.bytes()};
}

ThreadRegisters EnterDetour(const ThreadRegisters& original, uint64_t code, uint64_t frame,
                            const SystemCall& call) {
  ThreadRegisters r = original;
  r.rip = code;
  r.rsp = frame;
  r.orig_rax = ~0ULL;  // so that the kernel restarts nothing
  r.rax = call.number;
  r.rdi = call.arguments[0];
  r.rsi = call.arguments[1];
  r.rdx = call.arguments[2];
  r.r10 = call.arguments[3];
  r.r8 = call.arguments[4];
  r.r9 = call.arguments[5];
  return r;
}

uint32_t CpuExtensions() { return 0; }
VectorState ReadVectorState(int /*tid*/) { return {}; }
bool EndDetour(int /*tid*/, const VectorState& /*vectors*/) { return true; }

void SetEarlyPointers(ThreadRegisters& registers, uint64_t thread_pointer, uint64_t ring) {
  if (registers.fs_base == 0) registers.fs_base = thread_pointer;
  registers.gs_base = ring;
}

void SetOwnRingRegister(uint64_t ring) { syscall(SYS_arch_prctl, ARCH_SET_GS, ring); }

bool ThreadsCanSetRingRegister() { return (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0; }

uint32_t AuditArchitecture() { return AUDIT_ARCH_X86_64; }

std::span<const uint32_t> HookedSystemCalls() {
  static constexpr std::array<uint32_t, 10> kNumbers = {
      SYS_vfork, SYS_clone,      SYS_clone3, SYS_execve,  SYS_execveat,
      SYS_exit,  SYS_exit_group, SYS_prctl,  SYS_seccomp, SYS_arch_prctl};
  return kNumbers;
}

}  // namespace weft
