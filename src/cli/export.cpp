#include <fcntl.h>

#include <filesystem>

#include "base/unique_fd.h"
#include "cli/input.h"
#include "output/folded.h"

namespace weft {
namespace {

constexpr Usage kExportUsage = {
    .synopsis = "export --format folded [-i FILE] [-o FILE] [OPTION...]",
    .description =
        "Converts a recording. Folded stacks are what FlameGraph, inferno and speedscope read.",
    .most_operands = 1};

Result<UniqueFd> CreateExport(const std::string& path, const std::string& recording) {
  if (std::error_code ignored; std::filesystem::equivalent(path, recording, ignored)) {
    return Failure("{} is the recording itself; choose another file with -o", path);
  }
  UniqueFd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!fd) return Failure("cannot write {}: {}; choose another file with -o", path, ErrnoText());
  return fd;
}

}  // namespace

Result<int> RunExport(const Words& words) {
  Input input;
  std::string format;
  std::string output_path = "-";
  FoldedOptions folded;
  bool calls = false;
  Options options;
  input.DeclareFile(options);
  options.Text("--format", "FORMAT", "folded", format);
  options.Text("-o,--output", "FILE", "where to write (default: stdout)", output_path);
  options.Flag("--weights", "sum the samples' periods instead of counting samples", folded.weights);
  options.Flag("--calls", "the self time of calls, in ns (the default with no samples)", calls);
  input.DeclareSampleOptions(options, "the sampled event to export (default: the first)");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kExportUsage));
  if (!operands) return 0;
  if (format.empty()) return Misuse("no format is named; write --format folded");
  if (format != "folded") return Misuse("unknown format '{}'; write --format folded", format);

  WEFT_TRY(input.Open(*operands));
  if (calls) WEFT_TRY(input.RequireCalls("--calls"));
  UniqueFd file;
  if (output_path != "-") {
    WEFT_ASSIGN(file, CreateExport(output_path, input.path()));
  }
  Printer out(file ? file.get() : STDOUT_FILENO);
  folded.with_inlined = input.with_inlined();
  if (calls || (input.has_calls() && input.event() == KindId{})) {
    input.SumCalls(static_cast<bool>(file), [&](CallSums& sums) {
      PrintFoldedCalls(out, input.catalog(), input.calls(), sums);
    });
  } else {
    PrintFolded(out, input.catalog(), input.ReadProfile(), folded);
  }
  WEFT_TRY(out.Finish());
  if (!out.closed()) input.PrintGapsToStderr();
  return 0;
}

}  // namespace weft
