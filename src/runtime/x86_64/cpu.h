// What the runtime needs of x86-64. %gs, which Linux programs leave alone, points at the ring.
#pragma once

#include <asm/prctl.h>
#include <linux/audit.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace weft::runtime {

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;
inline constexpr int kSetRingRegisterCall = SYS_arch_prctl;
inline constexpr uint64_t kSetRingRegisterOption = ARCH_SET_GS;

// As entry.S saves them for a hook.
struct SavedRegisters {
  uint64_t r11, r10, r9, r8, rdi, rsi, rcx, rdx, rax;

  uint32_t system_call() const { return static_cast<uint32_t>(rax); }
  // These are the same for a function and for a system call.
  std::array<uint64_t, 3> arguments() const { return {rdi, rsi, rdx}; }
  void SetResult(uint64_t value) { rax = value; }
};

// In entry.S. Every system call of the runtime's returns to the label.
extern "C" [[gnu::visibility("hidden")]] int64_t weft_system_call(uint64_t, uint64_t, uint64_t,
                                                                  uint64_t, uint64_t, int number);
extern "C" [[gnu::visibility("hidden")]] const char weft_after_system_call;

inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }
inline void Relax() { __builtin_ia32_pause(); }

inline uint64_t ThreadPointer() {
  uint64_t pointer = 0;
  asm volatile("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

// A word of the ring's header.
inline uint64_t ReadThroughRingRegister(uint64_t offset) {
  uint64_t word = 0;
  asm volatile("mov %%gs:(%1), %0" : "=r"(word) : "r"(offset) : "memory");
  return word;
}

inline uint64_t ReadRingRegister() {
  uint64_t address = 0;
  asm volatile("rdgsbase %0" : "=r"(address));
  return address;
}

inline void WriteRingRegister(uint64_t address) {
  asm volatile("wrgsbase %0" : : "r"(address) : "memory");
}

// One instruction, which no signal can split, and with no lock, as no other thread writes there.
inline uint64_t AddForThisThread(std::atomic<uint64_t>& word, uint64_t amount) {
  asm volatile("xadd %0, %1" : "+r"(amount), "+m"(word) : : "memory");
  return amount;
}

}  // namespace weft::runtime
