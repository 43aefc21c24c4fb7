#include "process/exec_sightings.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <mutex>
#include <ranges>

#include "base/clock.h"
#include "base/files.h"
#include "process/task_roots.h"

namespace weft {
namespace {

// A program's libraries are mapped after its exec, and records wait a round to be sorted.
constexpr uint64_t kSightingLife = kSecond;
constexpr int64_t kLargestSightedProgram = 4 << 20;
constexpr int64_t kSightedProgramsBudget = 32 << 20;

struct SightingTable {
  static SightingTable& Get() {
    static SightingTable table;
    return table;
  }

  std::mutex mutex;
  std::deque<ExecSighting> sightings;
  std::vector<std::weak_ptr<const SightedProgram>> programs;
};

auto VersionOf(const struct stat& file) {
  return std::tuple(file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec,
                    file.st_mtim.tv_nsec);
}

std::shared_ptr<const SightedProgram> SightProgram(int pid, SightingTable& table) {
  const std::string link = fmt::format("/proc/{}/exe", pid);
  std::error_code ignored;
  if (std::filesystem::read_symlink(link, ignored).native().starts_with("/usr/")) return nullptr;
  SightedProgram program{OpenRegularFile(link)};
  if (fstat(program.contents.get(), &program.status) != 0) return nullptr;

  std::unique_lock lock(table.mutex);
  std::erase_if(table.programs, [](const auto& known) { return known.expired(); });
  int64_t bytes = program.status.st_size;
  for (const auto& entry : table.programs) {
    std::shared_ptr<const SightedProgram> known = entry.lock();
    if (known && VersionOf(known->status) == VersionOf(program.status)) return known;
    if (known && known->status.st_nlink != 0) bytes += known->status.st_size;
  }
  if (std::cmp_greater(table.programs.size(), sysconf(_SC_OPEN_MAX) / 16)) return nullptr;
  if (program.status.st_nlink != 0) {
    if (program.status.st_size > kLargestSightedProgram || bytes > kSightedProgramsBudget) {
      return nullptr;
    }
    lock.unlock();
    UniqueFd copy = MemoryFile(ReadAt(program.contents.get(), 0, program.status.st_size));
    struct stat after{};
    fstat(program.contents.get(), &after);
    if (!copy || VersionOf(after) != VersionOf(program.status)) return nullptr;
    program.contents = std::move(copy);
    lock.lock();
  }
  auto shared = std::make_shared<const SightedProgram>(std::move(program));
  table.programs.emplace_back(shared);
  return shared;
}

}  // namespace

void SightExec(int pid) {
  SightingTable& table = SightingTable::Get();
  ExecSighting sighting{pid, NowNs(), RootOfTask(pid), SightProgram(pid, table)};
  if (!sighting.program && (!sighting.root || sighting.root->IsOwn())) return;
  const std::lock_guard lock(table.mutex);
  table.sightings.push_back(std::move(sighting));
}

std::vector<ExecSighting> ExecSightingsOf(int pid) {
  SightingTable& table = SightingTable::Get();
  const std::lock_guard lock(table.mutex);
  std::vector<ExecSighting> found;
  for (const ExecSighting& sighting : table.sightings | std::views::reverse) {
    if (sighting.pid == pid) found.push_back(sighting);
  }
  return found;
}

void ForgetExecSightings(uint64_t settled_ns) {
  SightingTable& table = SightingTable::Get();
  const std::lock_guard lock(table.mutex);
  while (!table.sightings.empty() && table.sightings.front().time_ns + kSightingLife < settled_ns) {
    table.sightings.pop_front();
  }
}

}  // namespace weft
