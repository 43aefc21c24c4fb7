// What stopping and steering a thread needs of the CPU. Each CPU's folder implements it.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace weft {

using ThreadRegisters = user_regs_struct;

struct SystemCall {
  int number = -1;
  std::array<uint64_t, 6> arguments{};
};

// At a stop on the way into or out of a system call.
SystemCall SystemCallOf(const ThreadRegisters& registers);
int64_t ResultOf(const ThreadRegisters& registers);

// Code that makes a system call, and then takes the thread back to where it was from a frame on
// its stack. So the thread comes to no harm if weft dies while it has the thread make a call.
std::string_view DetourCode();

struct DetourFrame {
  uint64_t address = 0;
  std::string bytes;
};
DetourFrame MakeDetourFrame(const ThreadRegisters& original);
ThreadRegisters EnterDetour(const ThreadRegisters& original, uint64_t code, const SystemCall& call);

// Until the runtime and the program set their own.
void SetEarlyPointers(ThreadRegisters& registers, uint64_t thread_pointer, uint64_t ring);

// The same for the calling thread, which has a thread pointer.
void SetOwnRingRegister(uint64_t ring);
bool ThreadsCanSetRingRegister();

uint32_t AuditArchitecture();

// Those that the runtime must see coming.
std::span<const uint32_t> HookedSystemCalls();

}  // namespace weft
