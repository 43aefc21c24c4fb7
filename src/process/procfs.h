// Live tasks, as /proc shows them. A task may end at any moment, and then reads as empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// An executable mapping, from /proc or from the kernel's own record of it.
struct CodeMapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  std::string path;
  uint64_t inode = 0;      // zero if not known
  std::string build_id;    // empty if not known
  uint64_t mapped_ns = 0;  // CLOCK_MONOTONIC; zero if not known
  uint64_t device = 0;     // of the inode; stat may give another, as on btrfs and overlayfs
};

// Without the mark that the kernel adds once the file is deleted.
std::string PathBeforeDeletion(std::string path);

// False if it is not mounted, or shows the pids of another namespace.
bool ProcIsOurs();

std::vector<int> ListProcesses();
std::vector<int> ListThreads(int pid);
std::vector<int> ListChildren(int pid, const std::vector<int>& threads);

std::optional<int> ProcessOfThread(int tid);

// Its id in weft's pid namespace, and then in each one further in. None if it has ended.
std::vector<int> IdsInNamespaces(int tid);

// By CLOCK_BOOTTIME, in whole ticks.
std::optional<uint64_t> StartTimeNs(int pid);

// Such as kthreadd: it belongs to no program.
bool IsKernelThread(int tid);

// False once the thread has begun to exit.
bool IsRunning(int tid);

// Before a stop: whether it is in a wait that no signal ends, and whether it is one of the kernel's
// own within a process, as io_uring's are, which run none of the program's code.
struct ThreadCondition {
  bool is_uninterruptible = false;
  bool is_kernel_worker = false;
};
ThreadCondition ReadThreadCondition(int tid);

// Whether two tasks have one address space. False if the kernel cannot say.
bool ShareMemory(int tid, int other_tid);

// A thread of the process through which its memory can still be seen, as the leader's cannot once
// that has exited.
std::optional<int> RunningThread(int pid);

std::optional<std::string> ReadThreadName(int tid);
std::vector<std::string> ReadArgv(int tid);
std::string ReadMaps(int tid);
std::vector<CodeMapping> ReadCodeMappings(int tid);
std::vector<CodeMapping> ParseCodeMappings(std::string_view maps);

// A field of /proc/TID/stat, numbered as in proc(5), from 4 on.
std::optional<uint64_t> ReadStatField(int tid, size_t number);

// What follows "KEY:" in /proc/TID/status, and the first number there, or all of them.
std::string ReadStatusField(int tid, std::string_view key);
std::optional<int64_t> ReadStatusNumber(int tid, std::string_view key);
std::vector<int64_t> ReadStatusNumbers(int tid, std::string_view key);

// The signals that have a handler, less the C library's own two. Signal N is bit N - 1.
std::optional<uint64_t> ReadCaughtSignals(int tid);

// What the kernel told a 64-bit program at its exec. Zero for what it lacks.
struct AuxiliaryVector {
  uint64_t program_headers = 0;
  uint64_t entry = 0;
  uint64_t loader_base = 0;
  uint64_t vdso = 0;
  uint64_t exec_path = 0;  // the address of the path that exec was given
};
AuxiliaryVector ReadAuxiliaryVector(int tid);

// Empty if it is hidden.
std::string ReadBootId();

std::vector<int> OnlineCpus();

// "0-2,7".
std::vector<int> ParseCpuList(std::string_view list);

}  // namespace weft
