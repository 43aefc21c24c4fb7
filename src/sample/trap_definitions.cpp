#include "sample/trap_definitions.h"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "process/procfs.h"

namespace weft {
namespace {

// Calls that a return probe can await at once. The default, twice the CPUs, is too few for a
// function that sleeps.
constexpr int kMostPendingReturns = 2048;

// The kernel's buffer for a command, less the newline and the NUL.
constexpr size_t kLongestDefinition = 4094;

constexpr std::string_view kSentinelFetch = " fence=$comm:string";

// Never with O_TRUNC, which removes everybody's definitions.
Result<UniqueFd> OpenTrapTable(const Tracefs& tracefs, std::string_view file) {
  UniqueFd fd(open(tracefs.PathOf(file).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (fd) return fd;
  const int error = errno;
  const std::string_view probe = file.substr(0, file.find('_'));
  if (error == ENOENT) {
    return Failure("this kernel has no {}s; use one that was built with CONFIG_{}PROBE_EVENTS",
                   probe, probe == "kprobe" ? 'K' : 'U');
  }
  return Failure("tracefs lets no {} be defined ({}); run as root, on a kernel not in lockdown",
                 probe, ErrnoText(error));
}

// Until `fd` is closed. Every release of weft must find the same byte for an owner: it is FNV-1a.
bool LockOwner(int fd, std::string_view owner) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : owner) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  const struct flock byte{.l_type = F_WRLCK,
                          .l_whence = SEEK_SET,
                          .l_start = static_cast<off_t>(hash >> 2),
                          .l_len = 1};
  return fcntl(fd, F_OFD_SETLK, &byte) == 0;
}

bool RemoveDefinition(int fd, std::string_view name) {
  return WriteAll(fd, fmt::format("-:{}/{}\n", kTrapGroup, name));
}

std::string_view NameOfKind(Trap::Kind kind) {
  if (kind == Trap::Kind::kUprobe) return "uprobe";
  return kind == Trap::Kind::kKprobe ? "kprobe" : "return probe";
}

// An entry of error_log has three lines: the reason, the command, and a caret under the fault.
std::optional<std::string> FindLoggedReason(std::string_view log, std::string_view name) {
  constexpr std::string_view kLead = "error: ";
  const std::vector<std::string_view> lines = Split(log, '\n');
  for (size_t i = lines.size(); i-- > 2;) {
    const std::string_view command = lines[i - 1];
    const size_t lead = lines[i - 2].find(kLead);
    if (lead == std::string_view::npos ||
        command.find(fmt::format("/{} ", name)) == std::string_view::npos) {
      continue;
    }
    std::string reason(lines[i - 2].substr(lead + kLead.size()));
    std::string_view rest = command.substr(command.rfind(' ', lines[i].find('^')) + 1);
    const std::string_view word = TakeWord(rest);
    const size_t equals = word.find('=');
    if (equals != std::string_view::npos) reason += fmt::format(", in {}", word.substr(equals + 1));
    return reason;
  }
  return std::nullopt;
}

}  // namespace

TrapDefinitions::~TrapDefinitions() {
  // The copy of an event that an exiting thread is freeing keeps its definition busy for a moment.
  const uint64_t deadline_ns = NowNs() + (2 * kSecond);
  for (const Table* table : {&uprobes_, &kprobes_}) {
    for (const std::string& name : table->names) {
      while (!RemoveDefinition(table->fd.get(), name) && errno == EBUSY && NowNs() < deadline_ns) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
    }
  }
}

Status TrapDefinitions::CheckUprobes(const Tracefs& tracefs) {
  return OpenTrapTable(tracefs, "uprobe_events").status();
}

Status TrapDefinitions::CheckKprobes(const Tracefs& tracefs) {
  return OpenTrapTable(tracefs, "kprobe_events").status();
}

void TrapDefinitions::Sweep(const Tracefs& tracefs) {
  const std::string group = fmt::format(":{}/", kTrapGroup);
  for (const std::string_view file : {"uprobe_events", "kprobe_events"}) {
    const Result<UniqueFd> fd = OpenTrapTable(tracefs, file);
    if (!fd.ok()) continue;
    const std::string definitions = ReadFile(tracefs.PathOf(file)).value_or("");
    for (std::string_view line : Split(definitions, '\n')) {
      const std::string_view head = TakeWord(line);
      const size_t at = head.find(group);
      if (at == std::string_view::npos) continue;
      const std::string_view name = head.substr(at + group.size());
      if (LockOwner(fd->get(), name.substr(0, name.rfind('_')))) RemoveDefinition(fd->get(), name);
    }
  }
}

Status TrapDefinitions::Claim(Table& table) {
  if (table.fd) return Ok();
  WEFT_ASSIGN(UniqueFd fd, OpenTrapTable(tracefs_, table.file));
  // Never used twice, so that error_log has no older entry of the same name.
  static uint64_t serial = 0;
  const uint64_t start_ms = StartTimeNs(getpid()).value_or(0) / kMillisecond;
  while (true) {
    table.owner = fmt::format("p{}_{}_{}", getpid(), start_ms, serial++);
    if (LockOwner(fd.get(), table.owner)) break;
    if (errno == EAGAIN) continue;  // a twin in another pid namespace has it
    return Failure("cannot lock {} in tracefs ({}); use a kernel with CONFIG_FILE_LOCKING",
                   table.file, ErrnoText());
  }
  table.fd = std::move(fd);
  return Ok();
}

std::string TrapDefinitions::Command(const Trap& trap, std::string_view name) const {
  std::string command = trap.kind == Trap::Kind::kKretprobe ? "r" : "p";
  // A kernel before 4.12 would take the number for no name at all.
  if (trap.kind == Trap::Kind::kKretprobe &&
      ReadFile(tracefs_.PathOf("README")).value_or("").find("r[maxactive]") != std::string::npos) {
    command += std::to_string(kMostPendingReturns);
  }
  command += fmt::format(":{}/{} {}", kTrapGroup, name, trap.place);
  for (size_t i = 0; i < trap.fetches.size(); ++i) {
    command += fmt::format(" f{}={}", i, trap.fetches[i]);
  }
  return command;
}

Result<TraceFormat> TrapDefinitions::Define(const Trap& trap) {
  // A newline would begin another command, and # a comment.
  const auto is_one_word = [](const std::string& text) {
    return text.find_first_of(" \t\n#") == std::string::npos;
  };
  if (!is_one_word(trap.place) || !std::ranges::all_of(trap.fetches, is_one_word)) {
    return Misuse("tracefs takes no space or # in the {} at {}; name the place without them",
                  NameOfKind(trap.kind), Printable(trap.place));
  }
  Table& table = trap.IsInKernel() ? kprobes_ : uprobes_;
  WEFT_TRY(Claim(table));
  const std::string name = fmt::format("{}_{}", table.owner, table.names.size());
  const std::string command = Command(trap, name);
  if (command.size() + kSentinelFetch.size() > kLongestDefinition)
    return ExplainRejection(trap, name, E2BIG);
  // Not every kernel has $comm.
  const bool has_sentinel =
      std::ranges::any_of(trap.fetches,
                          [](const auto& text) { return text.ends_with("string"); }) &&
      WriteAll(table.fd.get(), fmt::format("{}{}\n", command, kSentinelFetch));
  if (!has_sentinel && !WriteAll(table.fd.get(), command + '\n')) {
    return ExplainRejection(trap, name, errno);
  }
  table.names.push_back(name);

  WEFT_ASSIGN(TraceFormat format, tracefs_.ReadFormat(fmt::format("{}:{}", kTrapGroup, name)));
  std::erase_if(format.fields, [](const TraceField& field) { return field.name.front() != 'f'; });
  // Some kernels drop the fetches past their limit of 128, and say nothing.
  if (format.fields.size() != trap.fetches.size() + (has_sentinel ? 1 : 0))
    return ExplainRejection(trap, name, E2BIG);
  return format;
}

Status TrapDefinitions::ExplainRejection(const Trap& trap, std::string_view name, int error) const {
  const std::string log = ReadFile(tracefs_.PathOf("error_log")).value_or("");
  return Failure("the kernel refuses a {} at {}: {}; probe another place, or fewer values",
                 NameOfKind(trap.kind), trap.place,
                 FindLoggedReason(log, name).value_or(ErrnoText(error)));
}

uint64_t TrapDefinitions::CountMissed() const {
  if (kprobes_.names.empty()) return 0;
  uint64_t missed = 0;
  const std::string profile = ReadFile(tracefs_.PathOf("kprobe_profile")).value_or("");
  for (std::string_view line : Split(profile, '\n')) {
    if (!TakeWord(line).starts_with(kprobes_.owner + '_')) continue;
    TakeWord(line);  // its hits
    missed += ParseInteger<uint64_t>(TakeWord(line)).value_or(0);
  }
  return missed;
}

}  // namespace weft
