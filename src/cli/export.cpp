#include <fcntl.h>

#include <filesystem>

#include "base/unique_fd.h"
#include "cli/input.h"
#include "output/ctf_writer.h"
#include "output/folded.h"

namespace weft {
namespace {

constexpr Usage kExportUsage = {
    .synopsis = "export --format folded|ctf [-i FILE] [-o PATH] [OPTION...]",
    .description =
        "Converts a recording. Folded stacks are what FlameGraph, inferno and speedscope read.\n"
        "CTF 1.8 is a directory that holds every event, for babeltrace2.",
    .most_operands = 1};

struct ExportRequest {
  Status Check() const {
    constexpr std::string_view kRemedy = "write --format folded or --format ctf";
    if (format.empty()) return Misuse("no format is named; {}", kRemedy);
    if (format == "folded") return Ok();
    if (format != "ctf") return Misuse("unknown format '{}'; {}", format, kRemedy);
    if (path == "-") return Misuse("a CTF trace is a directory; name one with -o");
    if (!calls && !weights) return Ok();
    return Misuse("{} is for --format folded; leave it out", calls ? "--calls" : "--weights");
  }

  std::string format;
  std::string path = "-";
  bool weights = false;
  bool calls = false;
};

Result<UniqueFd> CreateExport(const std::string& path, const std::string& recording) {
  if (std::error_code ignored; std::filesystem::equivalent(path, recording, ignored)) {
    return Failure("{} is the recording itself; choose another file with -o", path);
  }
  UniqueFd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!fd) return Failure("cannot write {}: {}; choose another file with -o", path, ErrnoText());
  return fd;
}

Status ExportFolded(Input& input, const ExportRequest& request) {
  if (request.calls) WEFT_TRY(input.RequireCalls("--calls"));
  if (!input.OnlyHits().empty() && !input.has_only_probe_stacks()) {
    return Failure("{} has only {}, which have no stacks to fold; use --format ctf{}", input.path(),
                   input.OnlyHits(), input.has_probes() ? ", or record with --probe-stacks" : "");
  }
  UniqueFd file;
  if (request.path != "-") {
    WEFT_ASSIGN(file, CreateExport(request.path, input.path()));
  }
  Printer out(file ? file.get() : STDOUT_FILENO);
  if (request.calls || (input.has_calls() && input.event() == KindId{})) {
    input.SumCalls(static_cast<bool>(file), [&](CallSums& sums) {
      PrintFoldedCalls(out, input.catalog(), input.calls(), sums);
    });
  } else {
    PrintFolded(out, input.catalog(), input.ReadProfile(),
                {.with_inlined = input.with_inlined(), .weights = request.weights});
  }
  WEFT_TRY(out.Finish());
  if (!out.closed()) input.PrintGapsToStderr();
  return Ok();
}

Status ExportCtf(Input& input, const ExportRequest& request) {
  WEFT_ASSIGN(CtfDirectory directory, CtfDirectory::Create(request.path));
  CtfWriter writer(std::move(directory), input.reader(), input.with_inlined());
  input.Read(true, Input::Calls::kMerged,
             {.event = [&](const ListedEvent& listed) { writer.Write(listed); },
              .step = [&](const ThreadStep& at) { writer.Write(at); },
              .go_on = [&](double) { return !writer.failed(); }});
  WEFT_ASSIGN(const std::vector<std::string> notes, writer.Finish());
  for (const std::string& note : notes) Tell(note);
  input.PrintGapsToStderr();
  return Ok();
}

}  // namespace

Result<int> RunExport(const Words& words) {
  Input input;
  ExportRequest request;
  Options options;
  input.DeclareFile(options);
  options.Text("--format", "FORMAT", "folded or ctf", request.format);
  options.Text("-o,--output", "PATH", "a file (default: stdout), or a directory for ctf",
               request.path);
  options.Flag("--weights", "fold the samples' periods instead of their number", request.weights);
  options.Flag("--calls", "fold the self time of calls, in ns (the default with no samples)",
               request.calls);
  input.DeclareSampleOptions(options, "only this sampled event (default for folded: the first)");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kExportUsage));
  if (!operands) return 0;
  WEFT_TRY(request.Check());

  WEFT_TRY(input.Open(*operands));
  WEFT_TRY(request.format == "ctf" ? ExportCtf(input, request) : ExportFolded(input, request));
  return 0;
}

}  // namespace weft
