// What stopping and steering a thread needs of the CPU. Each CPU's folder implements it.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "unwind/registers.h"

namespace weft {

using ThreadRegisters = user_regs_struct;

struct SystemCall {
  int number = -1;
  std::array<uint64_t, 6> arguments{};
};

// At a stop on the way into or out of a system call.
SystemCall SystemCallOf(const ThreadRegisters& registers);
int64_t ResultOf(const ThreadRegisters& registers);

inline bool IsSystemCallError(int64_t result) { return result < 0 && result > -4096; }

// The kernel's own results, which never reach a program.
inline constexpr int64_t kRestart = -512;
inline constexpr int64_t kRestartUnlessHandled = -514;
inline constexpr int64_t kRestartFromBlock = -516;

#if defined(__x86_64__)
inline constexpr uint64_t kSystemCallSize = 2;
inline constexpr const char* kClockInVdso = "__vdso_clock_gettime";
inline constexpr size_t kRuntimeStackUse = 2048;
inline constexpr bool kThreadsWaitInOldStubs = false;
#else
inline constexpr uint64_t kSystemCallSize = 4;
inline constexpr const char* kClockInVdso = "__kernel_clock_gettime";
inline constexpr size_t kRuntimeStackUse = 2048 + (35 * 256);  // with the longest vectors
inline constexpr bool kThreadsWaitInOldStubs = true;  // to move one would spoil its restart
#endif

uint64_t ProgramCounterOf(const ThreadRegisters& registers);
uint64_t StackPointerOf(const ThreadRegisters& registers);
// These two are zero on a CPU that has none.
uint64_t LinkRegisterOf(const ThreadRegisters& registers);
uint64_t RingRegisterOf(const ThreadRegisters& registers);
void SetProgramCounter(ThreadRegisters& registers, uint64_t address);
Registers ForUnwinding(const ThreadRegisters& registers);

// Whether it stopped on its way out of a system call, which the kernel may yet step back to.
bool IsAfterSystemCall(const ThreadRegisters& registers);

// Where a signal handler will return to.
struct SignalFrame {
  uint64_t place = 0;
  uint64_t place_address = 0;  // where that is saved
  uint64_t stack_pointer = 0;
  uint64_t link_register = 0;
};
std::vector<SignalFrame> FindSignalFrames(std::string_view stack, uint64_t address);

// Code that makes a system call, and then takes the thread back to where it was from a frame on
// its stack. So the thread comes to no harm if weft dies while it has the thread make a call.
std::string_view DetourCode();

struct DetourFrame {
  uint64_t address = 0;
  std::string bytes;
};

// On AArch64 a system call destroys part of it. Each is as ptrace gives it, or empty.
struct VectorState {
  std::string fixed;
  std::string scalable;
  uint32_t scalable_set = 0;
};
VectorState ReadVectorState(int tid);
uint32_t CpuExtensions();  // as in RuntimeSettings

DetourFrame MakeDetourFrame(const ThreadRegisters& original, const VectorState& vectors,
                            uint64_t blocked_signals);
ThreadRegisters EnterDetour(const ThreadRegisters& original, uint64_t code, uint64_t frame,
                            const SystemCall& call);
// Puts back all that is not in ThreadRegisters.
bool EndDetour(int tid, const VectorState& vectors);

// Until the runtime and the program set their own. A thread that has a thread pointer keeps it.
void SetEarlyPointers(ThreadRegisters& registers, uint64_t thread_pointer, uint64_t ring);

// The same for the calling thread, which has a thread pointer.
void SetOwnRingRegister(uint64_t ring);
bool ThreadsCanSetRingRegister();

uint32_t AuditArchitecture();

// Those that the runtime must see coming.
std::span<const uint32_t> HookedSystemCalls();

}  // namespace weft
