#include "cli/list.h"

#include "cli/commands.h"

namespace weft {
namespace {

constexpr Usage kListUsage = {
    .synopsis = "list events | functions | markers [-x BINARY | -p PID] [PATTERN] [--json]",
    .description =
        "Lists the events that weft record -e takes, and whether each works here; or the\n"
        "functions of a file or a process, and whether weft record --calls can trace each;\n"
        "or its markers and USDT probes, with their formats, places and states.",
    .most_operands = 2};

constexpr std::string_view kListChoices =
    "write: weft list events, weft list functions -x BINARY, or: weft list markers -x BINARY";

}  // namespace

Result<int> RunList(const Words& words) {
  Presentation presentation;
  ListSubject subject;
  Options options;
  options.Text("-x,--binary", "BINARY", "look in this program or library", subject.binary);
  options.Ids("-p,--pid", "PID", "look in this process and its libraries", subject.pids, 1);
  options.Add("--debug-dir", "DIR", "look for debug files here before /usr/lib/debug",
              [&](std::string_view directory) {
                subject.debug_directories.emplace_back(directory);
                return Ok();
              });
  presentation.Declare(options);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kListUsage));
  if (!operands) return 0;
  if (operands->empty()) return Misuse("nothing is named to list; {}", kListChoices);
  const std::string pattern = operands->size() > 1 ? operands->back() : "*";
  const size_t subjects = subject.pids.size() + (subject.binary.empty() ? 0 : 1);
  if (operands->front() == "events") {
    if (subjects != 0) return Misuse("events belong to no program; leave out -x and -p");
    return RunListEvents(pattern, presentation);
  }
  if (operands->front() != "functions" && operands->front() != "markers") {
    return Misuse("cannot list '{}'; {}", operands->front(), kListChoices);
  }
  if (subjects != 1) {
    return Misuse("{} are listed for one file or one process; pass -x BINARY or -p PID",
                  operands->front());
  }
  subject.debug_directories.emplace_back("/usr/lib/debug");
  if (operands->front() == "markers") return RunListMarkers(subject, pattern, presentation);
  return RunListFunctions(subject, pattern, presentation);
}

}  // namespace weft
