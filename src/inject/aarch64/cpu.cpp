// There is no runtime for this CPU, so RuntimeImage::Get refuses before any of these is reached.
#include "inject/cpu.h"

#include <linux/audit.h>

#include <cstdlib>

namespace weft {

SystemCall SystemCallOf(const ThreadRegisters& /*registers*/) { std::abort(); }
int64_t ResultOf(const ThreadRegisters& /*registers*/) { std::abort(); }
uint64_t ProgramCounterOf(const ThreadRegisters& /*registers*/) { std::abort(); }
uint64_t StackPointerOf(const ThreadRegisters& /*registers*/) { std::abort(); }
uint64_t RingRegisterOf(const ThreadRegisters& /*registers*/) { std::abort(); }
void SetProgramCounter(ThreadRegisters& /*registers*/, uint64_t /*address*/) { std::abort(); }
Registers ForUnwinding(const ThreadRegisters& /*registers*/) { std::abort(); }
bool IsAfterSystemCall(const ThreadRegisters& /*registers*/) { std::abort(); }
bool IsInWait(const ThreadRegisters& /*registers*/) { std::abort(); }
bool ResumeInterruptedWait(ThreadRegisters& /*registers*/) { std::abort(); }
std::vector<SignalFrame> FindSignalFrames(std::string_view /*stack*/, uint64_t /*address*/) {
  std::abort();
}
std::string_view DetourCode() { std::abort(); }
DetourFrame MakeDetourFrame(const ThreadRegisters& /*original*/, uint64_t /*blocked_signals*/) {
  std::abort();
}
ThreadRegisters EnterDetour(const ThreadRegisters& /*original*/, uint64_t /*code*/,
                            const SystemCall& /*call*/) {
  std::abort();
}
void SetEarlyPointers(ThreadRegisters& /*registers*/, uint64_t /*thread_pointer*/,
                      uint64_t /*ring*/) {
  std::abort();
}
void SetOwnRingRegister(uint64_t /*ring*/) { std::abort(); }
bool ThreadsCanSetRingRegister() { return false; }
uint32_t AuditArchitecture() { return AUDIT_ARCH_AARCH64; }
std::span<const uint32_t> HookedSystemCalls() { return {}; }

}  // namespace weft
