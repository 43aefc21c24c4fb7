#include "process/procfs.h"

#include <elf.h>
#include <fmt/format.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "process/memory_map.h"

namespace weft {
namespace {

constexpr size_t kStateField = 3;
constexpr size_t kParentField = 4;
constexpr size_t kFlagsField = 9;
constexpr size_t kStartTimeField = 22;
constexpr uint64_t kExitingFlag = 0x4;            // PF_EXITING
constexpr uint64_t kKernelThreadFlag = 0x200000;  // PF_KTHREAD

std::optional<std::string> ReadTaskFile(int tid, std::string_view name) {
  // By way of task/, as /proc/PID/stat would first add up all of the process's threads.
  return ReadFile(fmt::format("/proc/{0}/task/{0}/{1}", tid, name));
}

std::string_view FieldOfStat(std::string_view stat, size_t number) {
  // The second field is the name, which can hold anything.
  std::string_view rest = stat.substr(stat.rfind(')') + 1);
  for (size_t skipped = kStateField; skipped < number; ++skipped) TakeWord(rest);
  return TakeWord(rest);
}

std::vector<int> NumberedEntries(const std::string& directory) {
  std::vector<int> ids;
  for (const std::string& name : ListDirectory(directory)) {
    if (const auto id = ParseInteger<int>(name)) ids.push_back(*id);
  }
  return ids;
}

}  // namespace

std::string PathBeforeDeletion(std::string path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  return path;
}

bool ProcIsOurs() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self", ignored) == std::to_string(getpid());
}

std::vector<int> ListProcesses() { return NumberedEntries("/proc"); }

std::vector<int> ListThreads(int pid) { return NumberedEntries(fmt::format("/proc/{}/task", pid)); }

std::vector<int> ListChildren(int pid, const std::vector<int>& threads) {
  static const bool kernel_lists_children = ReadTaskFile(getpid(), "children").has_value();
  std::vector<int> children;
  if (!kernel_lists_children) {
    for (const int other : ListProcesses()) {
      if (ReadStatField(other, kParentField) == static_cast<uint64_t>(pid))
        children.push_back(other);
    }
    return children;
  }
  for (const int tid : threads) {
    const std::string list = ReadTaskFile(tid, "children").value_or("");
    std::string_view rest = list;
    while (const auto child = ParseInteger<int>(TakeWord(rest))) children.push_back(*child);
  }
  return children;
}

std::string ReadStatusField(int tid, std::string_view key) {
  const std::string status = ReadTaskFile(tid, "status").value_or("");
  const size_t found = status.find(fmt::format("\n{}:", key));
  if (found == std::string::npos) return "";
  const size_t start = found + key.size() + 2;
  return status.substr(start, status.find('\n', start) - start);
}

std::optional<int64_t> ReadStatusNumber(int tid, std::string_view key) {
  const std::string field = ReadStatusField(tid, key);
  std::string_view rest = field;
  return ParseInteger<int64_t>(TakeWord(rest));
}

std::optional<int> ProcessOfThread(int tid) { return ReadStatusNumber(tid, "Tgid"); }

std::vector<int64_t> ReadStatusNumbers(int tid, std::string_view key) {
  const std::string field = ReadStatusField(tid, key);
  std::string_view rest = field;
  std::vector<int64_t> numbers;
  while (const auto number = ParseInteger<int64_t>(TakeWord(rest))) numbers.push_back(*number);
  return numbers;
}

std::vector<int> IdsInNamespaces(int tid) {
  const std::vector<int64_t> ids = ReadStatusNumbers(tid, "NSpid");
  return {ids.begin(), ids.end()};
}

std::optional<uint64_t> ReadCaughtSignals(int tid) {
  constexpr uint64_t kOfLibrary = uint64_t{3} << 31;
  const auto caught = ParseInteger<uint64_t>(Trim(ReadStatusField(tid, "SigCgt")), 16);
  return caught ? std::optional(*caught & ~kOfLibrary) : std::nullopt;
}

AuxiliaryVector ReadAuxiliaryVector(int tid) {
  const std::string bytes = ReadTaskFile(tid, "auxv").value_or("");
  AuxiliaryVector vector;
  for (ByteCursor in(bytes); !in.empty();) {
    const auto [type, value] = in.Fixed<std::array<uint64_t, 2>>();
    if (type == AT_PHDR) vector.program_headers = value;
    if (type == AT_ENTRY) vector.entry = value;
    if (type == AT_BASE) vector.loader_base = value;
    if (type == AT_SYSINFO_EHDR) vector.vdso = value;
    if (type == AT_EXECFN) vector.exec_path = value;
  }
  return vector;
}

std::optional<uint64_t> ReadStatField(int tid, size_t number) {
  return ParseInteger<uint64_t>(FieldOfStat(ReadTaskFile(tid, "stat").value_or(""), number));
}

std::optional<uint64_t> StartTimeNs(int pid) {
  const std::optional<uint64_t> ticks = ReadStatField(pid, kStartTimeField);
  return ticks ? std::optional(*ticks * (kSecond / sysconf(_SC_CLK_TCK))) : std::nullopt;
}

bool IsKernelThread(int tid) {
  return (ReadStatField(tid, kFlagsField).value_or(0) & kKernelThreadFlag) != 0;
}

bool IsRunning(int tid) {
  return (ReadStatField(tid, kFlagsField).value_or(kExitingFlag) & kExitingFlag) == 0;
}

ThreadCondition ReadThreadCondition(int tid) {
  // PF_IO_WORKER and PF_USER_WORKER. Both bits once meant other things, so the name must fit too.
  constexpr uint64_t kWorkerFlags = 0x10 | 0x4000;
  const std::string stat = ReadTaskFile(tid, "stat").value_or("");
  const auto is_named = [&](const char* start) {
    return stat.starts_with(fmt::format("{} ({}", tid, start));
  };
  return {.is_uninterruptible = FieldOfStat(stat, kStateField) == "D",
          .is_kernel_worker = (is_named("iou-") || is_named("vhost-")) &&
                              (ParseInteger<uint64_t>(FieldOfStat(stat, kFlagsField)).value_or(0) &
                               kWorkerFlags) != 0};
}

bool ShareMemory(int tid, int other_tid) {
  return syscall(SYS_kcmp, tid, other_tid, KCMP_VM, 0, 0) == 0;
}

std::optional<int> RunningThread(int pid) {
  if (IsRunning(pid)) return pid;
  for (const int tid : ListThreads(pid)) {
    if (IsRunning(tid)) return tid;
  }
  return std::nullopt;
}

std::optional<std::string> ReadThreadName(int tid) {
  std::optional<std::string> name = ReadTaskFile(tid, "comm");
  if (name && name->ends_with('\n')) name->pop_back();
  return name;
}

std::vector<std::string> ReadArgv(int tid) {
  std::string line = ReadTaskFile(tid, "cmdline").value_or("");
  // A process that has set its own title leaves padding behind.
  line.resize(line.find_last_not_of('\0') + 1);
  if (line.empty()) return {};
  const std::vector<std::string_view> words = Split(line, '\0');
  return {words.begin(), words.end()};
}

std::string ReadMaps(int tid) { return ReadTaskFile(tid, "maps").value_or(""); }

std::vector<CodeMapping> ReadCodeMappings(int tid) { return ParseCodeMappings(ReadMaps(tid)); }

std::vector<CodeMapping> ParseCodeMappings(std::string_view maps) {
  std::vector<CodeMapping> mappings;
  const MemoryMap map(maps);
  for (const MappedRange& range : map.ranges()) {
    if (range.is_code) mappings.push_back(range.AsCode());
  }
  return mappings;
}

std::vector<int> ParseCpuList(std::string_view list) {
  std::vector<int> cpus;
  for (const std::string_view range : Split(Trim(list), ',')) {
    const auto first = ParseInteger<int>(range.substr(0, range.find('-')));
    const auto last = ParseInteger<int>(range.substr(range.find('-') + 1));
    if (!first || !last) continue;
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::string ReadBootId() {
  std::optional<std::string> line = ReadFile("/proc/sys/kernel/random/boot_id");
  if (!line) return "";
  std::erase(*line, '\n');
  return *line;
}

std::vector<int> OnlineCpus() {
  const std::optional<std::string> online = ReadFile("/sys/devices/system/cpu/online");
  return ParseCpuList(online.value_or(fmt::format("0-{}", sysconf(_SC_NPROCESSORS_ONLN) - 1)));
}

}  // namespace weft
