#include "inject/cpu.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <linux/audit.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "runtime/site_abi.h"

namespace weft {
namespace {

constexpr uint64_t kDetourFrameWords = 10;

uint64_t DetourFrameAddress(const ThreadRegisters& original) {
  return original.rsp - kRedZone - (kDetourFrameWords * 8);
}

}  // namespace

SystemCall SystemCallOf(const ThreadRegisters& r) {
  return {static_cast<int>(r.orig_rax), {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
}

int64_t ResultOf(const ThreadRegisters& registers) { return static_cast<int64_t>(registers.rax); }

std::string_view DetourCode() {
  using std::string_view_literals::operator""sv;
  return "\x0f\x05"                          // syscall
         "\x58\x5f\x5e\x5a\x59"              // pop %rax, %rdi, %rsi, %rdx, %rcx
         "\x41\x58\x41\x59\x41\x5a\x41\x5b"  // pop %r8, %r9, %r10, %r11
         "\xc2\x80\x00"sv;                   // ret $kRedZone
}

DetourFrame MakeDetourFrame(const ThreadRegisters& original) {
  const ThreadRegisters& r = original;
  ByteWriter frame;
  frame.Fixed(std::array<uint64_t, kDetourFrameWords>{r.rax, r.rdi, r.rsi, r.rdx, r.rcx, r.r8, r.r9,
                                                      r.r10, r.r11, r.rip});
  return {DetourFrameAddress(r), frame.bytes()};
}

ThreadRegisters EnterDetour(const ThreadRegisters& original, uint64_t code,
                            const SystemCall& call) {
  ThreadRegisters r = original;
  r.rip = code;
  r.rsp = DetourFrameAddress(original);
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

void SetEarlyPointers(ThreadRegisters& registers, uint64_t thread_pointer, uint64_t ring) {
  registers.fs_base = thread_pointer;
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
