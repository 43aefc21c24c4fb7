#include "jit/perf_map.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "jit/perf_map_file.h"
#include "process/procfs.h"
#include "process/task_roots.h"

namespace weft {
namespace {

// A service may change its user or its root before it writes a map.
constexpr uint64_t kLocateInterval = 500 * kMillisecond;

constexpr size_t kLongestMapName = 1024;

std::optional<uint64_t> TakeHex(std::string_view& line) {
  const std::string_view word = TakeWord(line);
  return ParseInteger<uint64_t>(word.starts_with("0x") ? word.substr(2) : word, 16);
}

}  // namespace

std::optional<CodeListing> ParsePerfMapLine(std::string_view line) {
  const std::optional<uint64_t> start = TakeHex(line);
  const std::optional<uint64_t> size = TakeHex(line);
  if (!start || !size || Trim(line).empty()) return std::nullopt;
  return CodeListing{*start, *size, std::string(Trim(line).substr(0, kLongestMapName))};
}

void PerfMap::Locate() {
  located_ns_ = NowNs();
  const std::optional<int> tid = RunningThread(pid_);
  const std::optional<uint64_t> start_ns = StartTimeNs(pid_);
  if (!start_boot_ns_) start_boot_ns_ = start_ns;
  if (!tid || start_ns != start_boot_ns_) return;
  for (const int64_t number : ReadStatusNumbers(*tid, "Uid")) {
    const auto user = static_cast<uid_t>(number);
    if (std::ranges::count(users_, user) == 0) users_.push_back(user);
  }
  const std::vector<int64_t> pids = ReadStatusNumbers(*tid, "NStgid");
  std::shared_ptr<const RootDirectory> root = RootOfTask(*tid);
  if (!root) return;
  root_ = std::move(root);
  if (!pids.empty()) own_pid_ = static_cast<int>(pids.back());
  UniqueFd tmp = root_->Find("/tmp");
  if (tmp) tmp_ = std::move(tmp);
}

UniqueFd PerfMap::Open() {
  const std::string name = fmt::format("perf-{}.map", own_pid_);
  set_path("/tmp/" + name);
  if (tmp_) return OpenPerfMapFile(tmp_.get(), name);
  if (!root_) return OpenPerfMapFile(AT_FDCWD, path());
  const UniqueFd tmp = root_->Find("/tmp");  // it may have been made since
  return tmp ? OpenPerfMapFile(tmp.get(), name) : UniqueFd();
}

bool PerfMap::IsTrusted(uid_t owner) const {
  return ExplainUntrustedPerfMap(owner, users_).empty();
}

void PerfMap::Seek() {
  if (!seeks_) return;
  if (located_ns_ == 0 || (timeline().empty() && NowNs() > located_ns_ + kLocateInterval)) Locate();
  UniqueFd file = Open();
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    std::string problem = ExplainUnopenedPerfMap();
    if (!problem.empty() && !is_open()) set_problem(std::move(problem));
    return;
  }
  if (is_open() && identity_ == std::pair(status.st_dev, status.st_ino)) return;
  if (!IsTrusted(status.st_uid)) Locate();
  if (!IsTrusted(status.st_uid)) {
    return set_problem(ExplainUntrustedPerfMap(status.st_uid, users_));
  }
  identity_ = {status.st_dev, status.st_ino};
  const uint64_t began_wall_ns = NowNs(CLOCK_REALTIME) - (NowNs() - began_ns_);
  const bool is_stale = ModifiedWallNs(status) + FileTimeLagNs() < began_wall_ns;
  Follow(std::move(file), is_stale ? status.st_size : 0);
  if (is_stale) set_problem("is older than the program");
}

void PerfMap::StopSeeking() {
  seeks_ = false;
  root_.reset();
  tmp_.Reset();
}

uint64_t PerfMap::Parse(std::string_view bytes, uint64_t offset, uint64_t until_ns) {
  if (bytes.size() == kReadSize && bytes.find('\n') == std::string_view::npos) {
    GiveUp(fmt::format("is damaged at byte {}", offset));
  }
  size_t taken = 0;
  for (size_t end = 0; (end = bytes.find('\n', taken)) != std::string_view::npos; taken = end + 1) {
    ListingTime time = ArrivalOf(offset + end + 1);
    if (time.earliest_ns > until_ns) {
      WaitFor(time.earliest_ns);
      break;
    }
    if (offset + taken == 0) {
      follows_one_from_before_ = std::exchange(is_from_before_, time.earliest_ns == 0);
    }
    // A snapshot from before the recording may be hours old, so the next is the better guess.
    if (is_of_snapshots_ && follows_one_from_before_) time.earliest_ns = 0;
    std::optional<CodeListing> code = ParsePerfMapLine(bytes.substr(taken, end - taken));
    if (!code) continue;
    code->time = time;
    entries().Add(*std::move(code));
    set_problem("");
  }
  return taken;
}

}  // namespace weft
