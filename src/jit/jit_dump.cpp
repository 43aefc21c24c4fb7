#include "jit/jit_dump.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "process/task_roots.h"
#include "rings/cycle_counter.h"

namespace weft {
namespace {

constexpr uint32_t kDumpMagic = 0x4a695444;
constexpr uint64_t kCountsCyclesFlag = 1;
constexpr uint32_t kLoadRecord = 0;
constexpr uint32_t kMoveRecord = 1;
constexpr uint32_t kLinesRecord = 2;

// V8 marks its header so. It adds the size of an ELF header to the address of each line.
constexpr uint32_t kV8Padding = 0xdeadbeef;
constexpr uint64_t kV8LineBias = 0x40;

constexpr size_t kLongestDumpName = 1024;
constexpr size_t kUsefulPartOfRecord = 64 + kLongestDumpName;
constexpr uint32_t kLargestDumpRecord = 256 << 20;
constexpr size_t kLargestLines = 4 << 20;
constexpr size_t kMostAwaitedLines = 1 << 16;
constexpr std::chrono::milliseconds kShortestCalibration{5};

struct DumpHeader {
  uint32_t magic, version, size, machine, padding, pid;
  uint64_t stamp, flags;
};

struct DumpRecordHead {
  uint32_t type, size;
  uint64_t stamp;
};

struct DumpLoad {
  int32_t pid, tid;
  uint64_t vma, address, size, index;
};

struct DumpMove {
  int32_t pid, tid;
  uint64_t vma, from, to, size, index;
};

struct DumpLine {
  uint64_t address;
  uint32_t line, column;
};

std::string_view TakeCString(ByteCursor& in) {
  const std::string_view text = in.Take(in.rest().find('\0'));
  in.Take(1);
  return text;
}

// "JS:*f /srv/a.js:3:15" gives "/srv/a.js".
std::string_view ScriptInV8Name(std::string_view name) {
  const size_t space = name.find(' ');
  if (space == std::string_view::npos) return {};
  name.remove_prefix(space + 1);
  for (int numbers = 0; numbers < 2; ++numbers) name = name.substr(0, name.rfind(':'));
  return name;
}

}  // namespace

bool IsJitDumpPath(std::string_view path) {
  const std::string name(BaseName(PathBeforeDeletion(std::string(path))));
  return name.starts_with("jit-") && name.ends_with(".dump");
}

UniqueFd OpenJitDump(int tid, const CodeMapping& mapping) {
  const auto is_it = [&](const UniqueFd& file) {
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) return false;
    errno = ENOENT;
    return status.st_ino == mapping.inode;
  };
  const std::string path = PathBeforeDeletion(mapping.path);
  if (const auto root = RootOfTask(tid)) {
    if (UniqueFd file = root->OpenRegular(path); is_it(file)) return file;
  }
  if (UniqueFd file = OpenRegularFile(path); is_it(file)) return file;
  const int error = errno;
  // The runtime still writes to one that it has deleted.
  const std::string descriptors = fmt::format("/proc/{}/fd/", tid);
  for (const std::string& number : ListDirectory(descriptors)) {
    if (InodeOf(descriptors + number) != mapping.inode) continue;
    if (UniqueFd file = OpenRegularFile(descriptors + number); is_it(file)) return file;
  }
  errno = error;
  return {};
}

JitDump::JitDump(std::string path, UniqueFd file, ListingTime plausible)
    : plausible_(plausible), first_tick_{ReadCycleCounter(), NowNs()} {
  set_path(std::move(path));
  if (file) {
    Follow(std::move(file));
  } else {
    set_problem("cannot be read: " + ErrnoText());
  }
}

uint64_t JitDump::ParseHeader(std::string_view bytes) {
  ByteCursor in(bytes);
  const auto header = in.Fixed<DumpHeader>();
  if (!in.ok()) return 0;
  if (header.magic != kDumpMagic || header.size < sizeof header) {
    GiveUp("is not a jitdump of this CPU");
    return 0;
  }
  counts_cycles_ = (header.flags & kCountsCyclesFlag) != 0;
  is_of_v8_ = header.padding == kV8Padding;
  awaited_lines_.clear();
  lines_at_ = 0;
  if (counts_cycles_ &&
      std::chrono::nanoseconds(NowNs() - first_tick_.time_ns) < kShortestCalibration) {
    std::this_thread::sleep_for(kShortestCalibration);
  }
  return header.size;
}

ListingTime JitDump::TimeOf(uint64_t stamp, uint64_t end) {
  const ListingTime arrival = ArrivalOf(end);
  if (counts_cycles_) {
    if (plausible_.latest_ns != 0) return arrival;  // it may be of another boot
    const double ns_a_cycle = static_cast<double>(last_tick_.time_ns - first_tick_.time_ns) /
                              static_cast<double>(last_tick_.cycles - first_tick_.cycles);
    const double age_ns = static_cast<double>(last_tick_.cycles - stamp) * ns_a_cycle;
    const bool is_since_boot = age_ns >= 0 && age_ns < static_cast<double>(last_tick_.time_ns);
    stamp = is_since_boot ? last_tick_.time_ns - static_cast<uint64_t>(age_ns) : 0;
  }
  const uint64_t latest_ns = plausible_.latest_ns != 0 ? plausible_.latest_ns : last_tick_.time_ns;
  const bool is_plausible =
      stamp != 0 && stamp <= latest_ns && stamp + kListingDelay >= plausible_.earliest_ns;
  return is_plausible ? ListingTime{stamp, stamp} : arrival;
}

uint64_t JitDump::Parse(std::string_view bytes, uint64_t offset, uint64_t until_ns) {
  if (offset == 0) return ParseHeader(bytes);
  last_tick_ = {ReadCycleCounter(), NowNs()};
  uint64_t taken = 0;
  while (taken < bytes.size()) {
    ByteCursor in(bytes.substr(taken));
    const auto head = in.Fixed<DumpRecordHead>();
    const uint64_t at = offset + taken;
    if (!in.ok()) break;
    if (head.size < sizeof head || head.size > kLargestDumpRecord) {
      GiveUp(fmt::format("is damaged at byte {}", at));
      break;
    }
    if (at + head.size > size()) break;
    const ByteCursor body(in.Take(std::min(head.size - sizeof head, kUsefulPartOfRecord)));
    if (!in.ok()) break;
    const ListingTime time = TimeOf(head.stamp, at + head.size);
    if (time.earliest_ns > until_ns) {
      WaitFor(time.earliest_ns);
      break;
    }
    Apply(head.type, body, at, head.size, time);
    taken += head.size;
  }
  return taken;
}

void JitDump::Apply(uint32_t type, ByteCursor body, uint64_t offset, uint32_t size,
                    ListingTime time) {
  if (type == kLinesRecord) {
    if (awaited_lines_.size() > kMostAwaitedLines) awaited_lines_.clear();
    awaited_lines_[body.Fixed<uint64_t>()] = offset;
  } else if (type == kMoveRecord) {
    const auto move = body.Fixed<DumpMove>();
    if (body.ok()) entries().Move(move.from, move.to, time);
  } else if (type == kLoadRecord) {
    const auto load = body.Fixed<DumpLoad>();
    const std::string_view name = body.rest().substr(0, body.rest().find('\0'));
    if (name.empty()) return;
    CodeListing code{load.address, load.size, std::string(name.substr(0, kLongestDumpName)), time,
                     load.pid};
    const uint64_t before_bytes = sizeof(DumpRecordHead) + sizeof load + name.size() + 1;
    const bool has_bytes = name.size() < body.rest().size() && load.size <= size - before_bytes;
    if (has_bytes) code.bytes_at = offset + before_bytes;
    if (const auto lines = awaited_lines_.extract(load.address)) code.lines_at = lines.mapped();
    entries().Add(std::move(code));
  }
}

std::vector<JitDump::Line> JitDump::ReadLines(const CodeListing& code) const {
  const auto head =
      ByteCursor(ReadAt(fd(), code.lines_at, sizeof(DumpRecordHead))).Fixed<DumpRecordHead>();
  const std::string record =
      ReadAt(fd(), code.lines_at, std::min<size_t>(head.size, kLargestLines));
  ByteCursor in(record);
  in.Take(sizeof head);
  const uint64_t base = in.Fixed<uint64_t>() + (is_of_v8_ ? kV8LineBias : 0);
  const std::string_view script = is_of_v8_ ? ScriptInV8Name(code.name) : "";
  std::vector<Line> lines;
  for (auto left = in.Fixed<uint64_t>(); left > 0; --left) {
    const auto entry = in.Fixed<DumpLine>();
    ByteCursor after_entry = in;
    std::string_view file = TakeCString(in);
    // The V8 of Node.js 20 writes stray bytes for most scripts' names, but as many as it should.
    if (!script.empty() && (file.size() < script.size() || file != Printable(file))) {
      const std::string_view stray = after_entry.Take(script.size());
      if (after_entry.ok() && stray != Printable(stray) && after_entry.Fixed<char>() == 0) {
        file = script;
        in = after_entry;
      }
    }
    if (file == "\xff" && !lines.empty()) file = lines.back().file;  // "as before"
    // Erlang's first line begins before the code. What lies far off was misread.
    const auto offset = static_cast<int64_t>(entry.address - base);
    if (!in.ok() || file != Printable(file) || entry.address - base + 4096 > code.size + 8192)
      break;
    lines.push_back({static_cast<uint64_t>(std::max<int64_t>(offset, 0)), entry.line,
                     std::string(file.substr(0, kLongestDumpName))});
  }
  if (!in.ok() || in.rest().size() >= sizeof(DumpLine)) {
    // The last line that was read would pass for all of the rest.
    if (!lines.empty()) lines.back().line = 0;
  }
  std::ranges::stable_sort(lines, {}, &Line::offset);
  return lines;
}

std::optional<SourcePosition> JitDump::LineAt(const CodeListing& code, uint64_t address) {
  if (code.lines_at == 0) return std::nullopt;
  if (std::exchange(lines_at_, code.lines_at) != code.lines_at) lines_ = ReadLines(code);
  const auto after = std::ranges::upper_bound(lines_, address - code.start, {}, &Line::offset);
  if (after == lines_.begin() || after[-1].line == 0 || after[-1].file.empty()) return std::nullopt;
  return SourcePosition{.file = after[-1].file, .line = after[-1].line};
}

}  // namespace weft
