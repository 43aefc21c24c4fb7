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

#if defined(__x86_64__)
inline constexpr uint64_t kSystemCallSize = 2;
#else
inline constexpr uint64_t kSystemCallSize = 4;
#endif

uint64_t ProgramCounterOf(const ThreadRegisters& registers);
uint64_t StackPointerOf(const ThreadRegisters& registers);
uint64_t RingRegisterOf(const ThreadRegisters& registers);
void SetProgramCounter(ThreadRegisters& registers, uint64_t address);
Registers ForUnwinding(const ThreadRegisters& registers);

// Whether it stopped on its way out of a system call; and out of one that it will make again.
bool IsAfterSystemCall(const ThreadRegisters& registers);
bool IsInWait(const ThreadRegisters& registers);

// Some waits fail with EINTR after any stop. This has them go on, unless a signal handler runs.
// False if it has changed nothing.
bool ResumeInterruptedWait(ThreadRegisters& registers);

// Where a signal handler will return to.
struct SignalFrame {
  uint64_t place = 0;
  uint64_t place_address = 0;  // where that is saved
  uint64_t stack_pointer = 0;
};
std::vector<SignalFrame> FindSignalFrames(std::string_view stack, uint64_t address);

// Code that makes a system call, and then takes the thread back to where it was from a frame on
// its stack. So the thread comes to no harm if weft dies while it has the thread make a call.
std::string_view DetourCode();

struct DetourFrame {
  uint64_t address = 0;
  std::string bytes;
};
DetourFrame MakeDetourFrame(const ThreadRegisters& original, uint64_t blocked_signals);
ThreadRegisters EnterDetour(const ThreadRegisters& original, uint64_t code, const SystemCall& call);

// Until the runtime and the program set their own. A thread that has a thread pointer keeps it.
void SetEarlyPointers(ThreadRegisters& registers, uint64_t thread_pointer, uint64_t ring);

// The same for the calling thread, which has a thread pointer.
void SetOwnRingRegister(uint64_t ring);
bool ThreadsCanSetRingRegister();

uint32_t AuditArchitecture();

// Those that the runtime must see coming.
std::span<const uint32_t> HookedSystemCalls();

}  // namespace weft
