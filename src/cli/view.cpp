#include <unistd.h>

#include "analysis/call_values.h"
#include "base/common_options.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/browser.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "view/recording_page.h"

namespace weft {
namespace {

constexpr Usage kViewUsage = {
    .synopsis = "view [[-i] FILE]... [-o PAGE.html] [OPTION...]",
    .description =
        "Writes one HTML file with a function table, a flame graph and a timeline. It works\n"
        "offline, and can be sent to someone else. Without -o it is weft.html, and a browser opens "
        "it.",
    .most_operands = Input::kMostOperands};

constexpr std::string_view kDefaultPage = "weft.html";

std::string TitleOf(const Input& input) {
  const std::vector<Run>& runs = input.reader().info().runs;
  const std::string file =
      input.paths().size() == 1 ? std::string(BaseName(input.name())) : input.name();
  return runs.empty() || runs.front().target.empty()
             ? file
             : fmt::format("{} ({})", runs.front().target, file);
}

// Without --from, --to and -o, so that the page can append its own.
std::string CommandOf(const Words& words) {
  Words command = {"weft", "view"};
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view name = Split(words[i], '=').front();
    if (name == "-o" || name == "--output" || name == "--from" || name == "--to") {
      i += name == words[i] ? 1 : 0;
    } else if (words[i] != "--" && !words[i].starts_with("-o")) {
      command.push_back(words[i]);
    }
  }
  return ShellWords(command);
}

void ReadInto(RecordingPage& page, Input& input) {
  EventVisitor visitor =
      input.WithWallClock({.event = [&](const ListedEvent& listed) { page.Add(listed); },
                           .state = [&](const StateSpan& span, bool) { page.Add(span); }});
  // Only merged calls bring their values, and show which events are within a function.
  const bool merges = input.has_calls() && (!CallValueKinds(input.catalog()).empty() ||
                                            !input.filters().functions.empty());
  if (input.has_calls()) {
    StatusLine line(StatusLine::Place::kAtCursor, Input::kProgressDelayNs);
    CallLanes& calls = page.AddCalls(
        input.calls(), [&](double fraction) { line.ShowProgress("reading calls", fraction); });
    if (merges) {
      visitor.step = [&calls](const ThreadStep& at) { calls.Add(at); };
    } else {
      calls.ReadSlices();
    }
  }
  input.Read(true, merges ? Input::Calls::kMerged : Input::Calls::kLeftOut, visitor);
}

void TellOfPage(const std::string& path, uint64_t size, size_t source_files,
                const std::vector<std::string>& omissions) {
  if (path != "-") {
    Tell(fmt::format("wrote {} ({}){}", path, FormatSize(size),
                     source_files == 0
                         ? ""
                         : fmt::format(", with lines from {}; --no-source leaves them out",
                                       Plural(source_files, "source file"))));
  }
  if (omissions.empty()) return;
  Tell(fmt::format("to keep the page small, {}; --from and --to give full detail for a range",
                   fmt::join(omissions, ", and ")));
}

}  // namespace

Result<int> RunView(const Words& words) {
  Input input("view");
  PageRequest request;
  std::string path;
  Words source_directories;
  bool no_source = false;
  Options options;
  input.DeclareFile(options);
  options.Text("-o,--output", "FILE", "write the page there, or to stdout for -, and open nothing",
               path);
  DeclareSourceDirectories(options, source_directories);
  options.Flag("--no-source", "put no source code in the page", no_source);
  options.Parsed("--max-calls", "N", "merge the shortest calls beyond this many (default: 2000000)",
                 request.detail,
                 [](std::string_view text) { return ParseCount(text, 100, 20'000'000); });
  input.DeclareSampleOptions(options, "only this sampled event (default: all, and calls)");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kViewUsage));
  if (!operands) return 0;
  if (path == "-" && isatty(STDOUT_FILENO) != 0) {
    return Misuse("stdout is a terminal, and a page is no text to read; name a file with -o");
  }
  const bool opens = path.empty();
  if (opens) path = kDefaultPage;

  WEFT_TRY(input.Open(*operands));
  // It holds the program's values, and quotes files that the program names.
  WEFT_ASSIGN(SafeOutputFile file, SafeOutputFile::Create(path, input.paths(), 0600));
  request.title = TitleOf(input);
  request.command = CommandOf(words);
  request.filters = input.filters().Describe();
  request.time = input.filters().TimeOfCalls();
  request.first_event = input.FullestEvent();
  request.with_inlined = input.with_inlined();
  RecordingPage page(input.reader(), std::move(request));
  ReadInto(page, input);
  SourceFiles sources(source_directories);
  const size_t source_files = no_source ? 0 : page.TakeSource(sources);

  WEFT_ASSIGN(const uint64_t size, WriteHtml(file.fd(), page.Finish(input.gaps())));
  WEFT_TRY(file.Commit());
  TellOfPage(path, size, source_files, page.Omissions());
  if (const Status opened = opens ? OpenInBrowser(path) : Ok(); !opened.ok()) Tell(Message(opened));
  return 0;
}

}  // namespace weft
