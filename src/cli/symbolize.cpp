#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/clock.h"
#include "base/common_options.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/output_file.h"
#include "format/file_reader.h"
#include "output/status_line.h"
#include "symbolize/run_namer.h"

namespace weft {
namespace {

constexpr Usage kSymbolizeUsage = {
    .synopsis = "symbolize [[-i] FILE]... [--debug-dir DIR]... [-o FILE]",
    .description =
        "Adds names, source lines and inlined functions to a recording of stripped programs.\n"
        "Debug files and unstripped builds are found by build id: anywhere under DIR, in\n"
        "/usr/lib/debug, and on the servers in DEBUGINFOD_URLS. The programs need not be here.",
    .most_operands = SIZE_MAX};

struct SymbolizeRequest {
  Words inputs;
  Words directories;
  std::string output;
  bool quiet = false;
};

std::string CountOfAddresses(uint64_t count) {
  return FormatCount(count) + (count == 1 ? " address" : " addresses");
}

void AddOutcome(std::map<std::string, ModuleOutcome>& sums, ModuleOutcome outcome) {
  ModuleOutcome& sum = sums[outcome.path];
  sum.named.merge(outcome.named);
  sum.lined += outcome.lined;
  sum.inlined += outcome.inlined;
  sum.still_unnamed.merge(outcome.still_unnamed);
  sum.still_unplaced += outcome.still_unplaced;
  sum.still_unlined += outcome.still_unlined;
  outcome.missing_part.count += sum.missing_part.count;
  if (!outcome.missing_part.detail.empty()) sum.missing_part = std::move(outcome.missing_part);
  if (!outcome.obstacle.empty()) sum.obstacle = std::move(outcome.obstacle);
}

std::string DescribeGains(const ModuleOutcome& outcome) {
  Words gains;
  if (!outcome.named.empty()) gains.push_back("named " + Plural(outcome.named.size(), "function"));
  if (outcome.lined > 0) gains.push_back("found the lines of " + CountOfAddresses(outcome.lined));
  if (outcome.inlined > 0)
    gains.push_back(FormatCount(outcome.inlined) + " of them in inlined code");
  return fmt::format("{}", fmt::join(gains, ", "));
}

std::string DescribeLacks(const ModuleOutcome& outcome) {
  Words lacks;
  if (!outcome.still_unnamed.empty()) {
    lacks.push_back("the names of " + Plural(outcome.still_unnamed.size(), "function"));
  }
  if (outcome.still_unplaced > 0) {
    lacks.push_back("the names of " + CountOfAddresses(outcome.still_unplaced));
  }
  if (outcome.still_unlined > 0) {
    lacks.push_back("the lines of " + CountOfAddresses(outcome.still_unlined));
  }
  if (lacks.empty() || outcome.obstacle.empty()) return "";
  return fmt::format("still lacks {}: {}", fmt::join(lacks, " and "), outcome.obstacle);
}

void PrintOutcomes(Printer& out, const std::map<std::string, ModuleOutcome>& outcomes) {
  for (const auto& [path, outcome] : outcomes) {
    Words lines = {DescribeGains(outcome), DescribeLacks(outcome)};
    if (const NamingLoss& part = outcome.missing_part; part.count > 0) {
      lines.push_back(
          fmt::format("may lack inlined functions at {}: {}; put them under --debug-dir",
                      CountOfAddresses(part.count),
                      part.detail.substr(LackOfDwarfPart(path, "").detail.size())));
    }
    std::erase(lines, "");
    if (!lines.empty()) out.Print("{}\n", out.Styled(Style::kBold, Printable(path)));
    for (const std::string& line : lines) out.Print("  {}\n", Printable(line));
  }
}

// The lock is a recorder's, and keeps one from appending meanwhile.
Result<UniqueFd> OpenToSymbolize(const std::string& path, bool in_place) {
  UniqueFd fd = OpenRegularFile(path);
  if (!fd) return ExplainUnopenedInput(path);
  if (ReadAt(fd.get(), 0, 8) == "PERFILE2") {
    return Failure("{} was written by perf; turn it into a recording with weft import first", path);
  }
  if (!in_place) return fd;
  struct stat opened{};
  const bool is_busy = flock(fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (is_busy || fstat(fd.get(), &opened) != 0 || opened.st_ino != InodeOf(path)) {
    return Failure("another weft is still writing {}; wait for it, or write a copy with -o", path);
  }
  return fd;
}

// SafeOutputFile would write such a file in place, and a kill could then lose it.
Status CheckReplaceable(const std::string& path) {
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  const std::string parent = DirectoryName(real);
  struct stat file{};
  struct stat directory{};
  if (stat(real.c_str(), &file) != 0 || stat(parent.c_str(), &directory) != 0) return Ok();
  if (!IsKeptBySticky(directory, file) && eaccess(parent.c_str(), W_OK) == 0) return Ok();
  return Failure("{} cannot be replaced in its directory; write a copy with -o", path);
}

Status WriteAmended(const Amendment& amendment, const std::string& path, bool in_place) {
  WEFT_TRY(CheckReplaceable(path));
  WEFT_ASSIGN(SafeOutputFile file, SafeOutputFile::Create(path, {}, S_IRUSR | S_IWUSR));
  if (in_place) file.Amend();
  if (!amendment.WriteTo(file.fd()) || (fsync(file.fd()) != 0 && errno != EINVAL)) {
    return Failure("cannot write {}: {}; make room, or write to another place with -o", path,
                   ErrnoText());
  }
  return file.Commit();
}

Status SymbolizeFile(const std::string& path, const SymbolizeRequest& request, RunNamer& namer,
                     StatusLine& line) {
  std::error_code error;
  const bool in_place =
      request.output.empty() || std::filesystem::equivalent(path, request.output, error);
  WEFT_ASSIGN(const UniqueFd fd, OpenToSymbolize(path, in_place));
  Amendment amendment;
  WEFT_TRY(amendment.Read(fd.get(), path));
  std::map<std::string, ModuleOutcome> sums;
  const auto progress = [&](std::string_view activity, double fraction) {
    if (!request.quiet) line.ShowProgress(activity, fraction);
    return true;
  };
  for (AmendedRun& run : amendment.runs()) {
    WEFT_ASSIGN(std::vector<ModuleOutcome> outcomes, namer.Name(run, progress));
    for (ModuleOutcome& outcome : outcomes) AddOutcome(sums, std::move(outcome));
  }
  line.Hide();
  const std::string& output = in_place ? path : request.output;
  const bool writes = amendment.HasChanges() || !in_place;
  if (writes) WEFT_TRY(WriteAmended(amendment, output, in_place));
  if (request.quiet) return Ok();
  Printer err(STDERR_FILENO);
  PrintOutcomes(err, sums);
  WEFT_TRY(err.Finish());
  Tell(writes ? "wrote " + output : fmt::format("found nothing to add to {}", path));
  return Ok();
}

}  // namespace

Result<int> RunSymbolize(const Words& words) {
  SymbolizeRequest request;
  Options options;
  options.Add("-i,--input", "FILE", "a recording (default: weft.data); each is changed by itself",
              [&](std::string_view path) {
                request.inputs.emplace_back(path);
                return Ok();
              });
  DeclareDebugDirectories(options, request.directories);
  options.Text("-o,--output", "FILE", "write a copy, and leave the recording as it is",
               request.output);
  options.Flag("-q,--quiet", "print errors only", request.quiet);
  WEFT_ASSIGN(const std::optional<Words> operands,
              ParseCommandLine(options, words, kSymbolizeUsage));
  if (!operands) return 0;
  request.inputs.insert(request.inputs.end(), operands->begin(), operands->end());
  if (request.inputs.empty()) request.inputs.emplace_back(kDefaultRecording);
  if (!request.output.empty() && request.inputs.size() > 1) {
    return Misuse("-o names one file, and there are several recordings; leave it out");
  }
  if (request.output == "-") return Misuse("a recording needs a file; name one with -o");
  for (const std::string& path : request.inputs) WEFT_TRY(OpenToSymbolize(path, false).status());

  signal(SIGXFSZ, SIG_IGN);
  RaiseDescriptorLimit();
  StatusLine line(StatusLine::Place::kAtCursor, 300 * kMillisecond);
  DebugIndex index(request.directories, [&](uint64_t seen) {
    if (!request.quiet && line.Due()) line.Show("weft: looking at " + Plural(seen, "file"));
  });
  line.Hide();
  if (const Words& unread = index.unreadable(); !unread.empty() && !request.quiet) {
    Tell(fmt::format("cannot read {}, such as {}; run weft as a user who can",
                     Plural(unread.size(), "file"), unread.front()));
  }
  RunNamer namer(WithSystemDebugDirectory(request.directories), index);
  for (const std::string& path : request.inputs)
    WEFT_TRY(SymbolizeFile(path, request, namer, line));
  return 0;
}

}  // namespace weft
