#include <algorithm>
#include <array>
#include <charconv>

#include "base/units.h"
#include "cli/input.h"
#include "cli/presentation.h"
#include "output/report_output.h"

namespace weft {
namespace {

constexpr Usage kReportUsage = {
    .synopsis = "report [-i FILE] [OPTION...]",
    .description =
        "Shows where the time went. Self is the share spent in a function itself, and "
        "Total adds its callees.",
    .most_operands = 1};

Result<double> ParsePercent(std::string_view text) {
  const std::string_view number = text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0));
  double percent = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), percent);
  if (error == std::errc() && end == number.end() && percent >= 0 && percent <= 100) return percent;
  return Misuse("'{}' is not a percentage; write a number from 0 to 100", text);
}

}  // namespace

Result<int> RunReport(const Words& words) {
  Input input;
  ReportRequest request;
  std::optional<uint64_t> limit;
  std::optional<double> min_percent;
  Presentation presentation;
  Options options;
  input.DeclareFile(options);
  options.Parsed("-s,--by,--sort", "KEY",
                 "function (default), module, line, thread, process or cpu", request.grouping,
                 ParseGrouping);
  options.Flag("--tree", "show the call tree, from the roots down", request.tree);
  options.Parsed("--callers", "PATTERN", "show who calls these functions", request.callers,
                 Pattern::Parse);
  options.Parsed("--limit", "N", "show no more than N rows", limit,
                 [](std::string_view text) { return ParseCount(text, 1, UINT32_MAX); });
  options.Parsed("--min-percent", "P", "hide what is smaller (default: 0, and 0.5 in trees)",
                 min_percent, ParsePercent);
  presentation.Declare(options, "write JSON, with every row");
  input.DeclareSelection(options, "the sampled event to show (default: the first)");
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kReportUsage));
  if (!operands) return 0;
  const std::array views = {request.tree, request.callers.has_value(),
                            request.grouping != Grouping::kFunction};
  if (std::ranges::count(views, true) > 1) {
    return Misuse(
        "--tree, --callers and --by are different views; give one, and narrow it with "
        "filters such as --tid");
  }

  WEFT_TRY(input.Open(*operands));
  request.with_inlined = input.with_inlined();
  WEFT_ASSIGN(const Report report, MakeReport(request, input.catalog(), input.ReadProfile()));
  const ReportContext context{input.reader(), input.event(), input.filters().Describe(), limit,
                              min_percent};
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteReportJson : PrintReport)(out, report, context);
  return presentation.End();
}

}  // namespace weft
