// The runtime's own memory in a process. A fork inherits it, so the recorder need remember nothing
// of each process:
//
//   | the runtime's ELF file | a page that fork wipes | PrivateState |
#pragma once

#include <array>
#include <cstdint>

#include "runtime/seccomp_filters.h"
#include "runtime/shared_area.h"

namespace weft {

// cmake/Runtime.cmake repeats these. Each is a multiple of the CPU's largest page.
#if defined(__x86_64__)
inline constexpr uint64_t kRuntimeCodeSize = 0x8000;
inline constexpr uint64_t kWipedPageSize = 0x1000;
#else
inline constexpr uint64_t kRuntimeCodeSize = 0x10000;
inline constexpr uint64_t kWipedPageSize = 0x10000;
#endif
inline constexpr uint64_t kPrivateStateOffset = kRuntimeCodeSize + kWipedPageSize;

// AArch64's, as bits.
inline constexpr uint32_t kScalableVectors = 1;
inline constexpr uint32_t kStreamingVectors = 2;
inline constexpr uint32_t kMemoryTags = 4;

// The recorder writes these while no thread runs.
struct RuntimeSettings {
  uint8_t avoid_fast_path;  // first, for the entry code
  uint8_t switched_off;
  uint8_t lossy;
  uint8_t sets_own_register;  // with an instruction, and not with a system call
  uint8_t uses_cycle_counter;
  uint8_t missed_a_load;  // so a module that is not listed may already be running
  uint8_t was_attached;   // so threads may be inside traced calls, and have no ring
  uint8_t must_not_copy;  // with process_vm_readv, for which an unread seccomp filter would kill it
  uint32_t extensions;    // of the CPU, that the entry code must mind
  uint32_t page_size;
  int32_t recorder_pid;
  int32_t recorder_group;  // negative if the program is known to be in another pid namespace
  uint64_t clock_gettime;  // in the vdso, or zero
  uint64_t clock_offset;   // of its time namespace from the recorder's
  uint64_t ticks_per_ms;
  uint64_t patched_ns;  // when its patches last changed while it ran
  uint64_t area;
  AreaShape shape;
  uint64_t loader_state;  // the address of r_debug, or zero
  uint64_t eh_frame_hdr;  // the runtime's own
  // The thread pointer points here until the program sets one.
  uint64_t early_thread_pointer;
  std::array<char, 8> area_name;
};

// One for each module that the recorder has seen here, patched or not, and one for each set of
// stubs that a module has had before.
struct ModuleEntry {
  uint64_t key;          // the address of its dynamic section; zero once it is unloaded
  uint32_t is_resident;  // the kernel mapped it, and not the loader
  uint32_t is_patched;   // its code may lead to these stubs
  uint64_t fingerprint;  // of their plan
  uint64_t eh_frame_hdr;
  uint64_t stub_start;
  uint64_t stub_size;
};

inline constexpr uint32_t kMostModules = 4096;

// A register's value at a function's entry, for the probes further down in it.
struct SavedWord {
  std::atomic<uint64_t> value;
  std::atomic<uint64_t> check;
};

// Where a probe gathers its values, as the thread may be short of stack.
struct alignas(64) FetchScratch {
  // Zero if it is free. Else a word in the taker's frame, which holds this block's address for as
  // long as that frame lives.
  std::atomic<uint64_t> witness;
  std::atomic<uint64_t> thread;  // the taker's pointer, or zero
  alignas(16) std::array<char, 7 * 1024> bytes;
};

struct PrivateState {
  RuntimeSettings settings;
  uint64_t threads_off_ring;
  uint64_t module_count;
  std::array<ModuleEntry, kMostModules> modules;
  uint64_t late_rings_used;                     // a bit for each 64th of the next
  std::array<uint64_t, kMostRings> late_rings;  // where those not mapped at the start are
  std::array<uint64_t, 1024> readable_pages;    // those that held strings lately
  std::array<SavedWord, 32768> saved_words;
  std::array<FetchScratch, 64> scratch;
  SeccompFilters filters;
};

}  // namespace weft
