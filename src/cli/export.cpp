#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/export_formats.h"
#include "cli/output_file.h"

namespace weft {
namespace {

std::string DescribeExport() {
  std::string text = "Converts a recording. The extension of -o can stand for the format.\n";
  for (const ExportFormat& format : ExportFormats()) {
    text += fmt::format("\n  {:<9} {:<9} {}", format.name, Split(format.extensions, ' ').front(),
                        format.summary);
  }
  return text;
}

Result<const ExportFormat*> FindExportFormat(const std::string& name, std::string_view path) {
  const auto is_extension = [&](std::string_view end) { return path.ends_with(end); };
  std::vector<std::string> names;
  for (const ExportFormat& format : ExportFormats()) {
    if (format.name == name) return &format;
    if (name.empty() && std::ranges::any_of(Split(format.extensions, ' '), is_extension)) {
      return &format;
    }
    names.emplace_back(format.name);
  }
  const std::string cause =
      name.empty() ? "no format is named"
                   : fmt::format("unknown format '{}'{}", name, SuggestNearest(name, names));
  return Misuse("{}; give --format one of {}", cause, fmt::join(names, ", "));
}

Status CheckExportRequest(const ExportFormat& format, const ExportRequest& request) {
  if (format.output == ExportFormat::Output::kDirectory && request.path == "-") {
    return Misuse("--format {} makes a directory; name one with -o", format.name);
  }
  if (format.holds != ExportFormat::Holds::kEvents || (!request.calls && !request.weights)) {
    return Ok();
  }
  return Misuse("{} is for --format folded, svg and pprof; leave it out",
                request.calls ? "--calls" : "--weights");
}

Status CheckExportInput(const ExportFormat& format, const ExportRequest& request,
                        const Input& input) {
  if (request.calls) WEFT_TRY(input.RequireCalls("--calls"));
  if (format.holds == ExportFormat::Holds::kEvents || input.OnlyHits().empty() ||
      input.has_only_probe_stacks()) {
    return Ok();
  }
  return Failure(
      "{} has only {}, which have no stacks to sum; use --format ctf, perfetto or chrome{}",
      input.name(), input.OnlyHits(), input.has_probes() ? ", or record with --probe-stacks" : "");
}

// One that holds the program's values is as private as the recording.
Result<SafeOutputFile> CreateExportFile(const ExportFormat& format, const ExportRequest& request,
                                        const Input& input) {
  if (format.output == ExportFormat::Output::kDirectory) return SafeOutputFile::Create("-", {});
  const mode_t mode = format.holds == ExportFormat::Holds::kEvents ? 0600 : 0666;
  WEFT_ASSIGN(SafeOutputFile file, SafeOutputFile::Create(request.path, input.paths(), mode));
  if (format.output == ExportFormat::Output::kBinary && isatty(file.fd()) != 0) {
    return Misuse("--format {} is binary, and would garble the terminal; name a file with -o",
                  format.name);
  }
  return file;
}

Status Export(const ExportFormat& format, const ExportRequest& request, Input& input) {
  WEFT_ASSIGN(SafeOutputFile file, CreateExportFile(format, request, input));
  Printer out(file.fd());
  WEFT_ASSIGN(const ExportNotes notes, format.write(input, request, out));
  WEFT_TRY(out.Finish());
  WEFT_TRY(file.Commit());
  if (out.closed()) return Ok();
  for (const std::string& note : notes) Tell(note);
  input.PrintGapsToStderr();
  return Ok();
}

}  // namespace

Result<int> RunExport(const Words& words) {
  Input input("export --format FORMAT");
  std::string format_name;
  ExportRequest request;
  Options options;
  input.DeclareFile(options);
  options.Text("--format", "FORMAT", "one of those above", format_name);
  options.Text("-o,--output", "PATH", "a file (default: stdout), or a directory for ctf",
               request.path);
  options.Flag("--weights", "fold the samples' periods instead of their number", request.weights);
  options.Flag("--calls", "show the time of calls, and not samples (the default with no samples)",
               request.calls);
  input.DeclareSampleOptions(options, "only this sampled event (for folded and svg: the first)");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
  const std::string description = DescribeExport();
  const Usage usage = {.synopsis = "export --format FORMAT [[-i] FILE]... [-o PATH] [OPTION...]",
                       .description = description,
                       .most_operands = Input::kMostOperands};
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, usage));
  if (!operands) return 0;
  WEFT_ASSIGN(const ExportFormat* format, FindExportFormat(format_name, request.path));
  WEFT_TRY(CheckExportRequest(*format, request));

  WEFT_TRY(input.Open(*operands));
  WEFT_TRY(CheckExportInput(*format, request, input));
  WEFT_TRY(Export(*format, request, input));
  return 0;
}

}  // namespace weft
