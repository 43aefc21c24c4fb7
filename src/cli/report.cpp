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
        "Total adds its callees.\nTraced calls also have a count, and the median, 99th percentile "
        "and longest of their durations.\nMarkers are counted by name, with the durations of spans "
        "and the range of counters.",
    .most_operands = 1};

Result<double> ParsePercent(std::string_view text) {
  const std::string_view number = text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0));
  double percent = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), percent);
  if (error == std::errc() && end == number.end() && percent >= 0 && percent <= 100) return percent;
  return Misuse("'{}' is not a percentage; write a number from 0 to 100", text);
}

// perf's --sort names a grouping, so both options take both kinds of key.
Status ParseReportKey(std::string_view key, ReportRequest& request) {
  if (const std::optional<Column> column = FindColumn(key)) {
    request.order = *column;
    return Ok();
  }
  WEFT_ASSIGN(request.grouping, ParseGrouping(key));
  return Ok();
}

// Nothing if the recording has no calls, or the view is only for samples.
Result<std::optional<CallReport>> ReportCalls(Input& input, const ReportRequest& request) {
  if (request.order > Column::kTotal && !input.has_markers())
    WEFT_TRY(input.RequireCalls("that order"));
  if (!input.has_calls()) return std::nullopt;
  if (request.grouping != Grouping::kCpu) {
    return input.SumCalls(true, [&](CallSums& sums) { return sums.MakeReport(request); });
  }
  if (input.event() != KindId{}) return std::nullopt;
  return Failure("calls are recorded without their CPU; use --by thread, or record with --sample");
}

// Markers have no stacks, places or CPUs to be grouped by.
Status CheckViewOfMarkers(const Input& input, const ReportRequest& request) {
  if (!input.has_only_markers()) return Ok();
  const bool by_name_or_task = request.grouping == Grouping::kFunction ||
                               request.grouping == Grouping::kThread ||
                               request.grouping == Grouping::kProcess;
  if (by_name_or_task && !request.tree && !request.callers) return Ok();
  return Failure(
      "that view needs samples or calls, and {} has only markers; use --by thread or --by process, "
      "or record with --sample or --calls too",
      input.path());
}

struct EventSums {
  Profile profile;
  MarkerReport markers;
  PauseSums pauses;
};

EventSums SumEvents(Input& input, const ReportRequest& request) {
  const Catalog& catalog = input.catalog();
  EventSums sums;
  MarkerSums by_name(catalog, Grouping::kFunction);
  std::optional<MarkerSums> by_task;
  if (request.grouping == Grouping::kThread || request.grouping == Grouping::kProcess) {
    by_task.emplace(catalog, request.grouping);
  }
  const auto add_event = [&](const ListedEvent& listed) {
    if (input.IsMarker(listed.event.kind)) {
      by_name.Add(listed);
      if (by_task) by_task->Add(listed);
    } else if (listed.event.kind == input.event()) {
      sums.profile.Add(listed.event);
    } else {
      sums.pauses.Add(catalog, listed.event);
    }
  };
  const auto add_span = [&](KindId end, const Span& span) {
    by_name.AddSpan(end, span);
    if (by_task) by_task->AddSpan(end, span);
  };
  // Only the calls can show which markers are within a function.
  const bool needs_calls = input.has_markers() && !input.filters().functions.empty();
  input.Read(true, needs_calls ? Input::Calls::kMerged : Input::Calls::kLeftOut,
             {.event = add_event, .span = add_span});
  sums.markers.by_name = by_name.Rows(request.order);
  if (by_task) sums.markers.by_task = by_task->Rows(request.order);
  return sums;
}

}  // namespace

Result<int> RunReport(const Words& words) {
  Input input;
  ReportRequest request;
  std::optional<uint64_t> limit;
  std::optional<double> min_percent;
  Presentation presentation;
  const auto set_key = [&](std::string_view key) { return ParseReportKey(key, request); };
  Options options;
  input.DeclareFile(options);
  options.Add("--by", "KEY", "function (default), module, line, thread, process or cpu", set_key);
  options.Add("-s,--sort", "KEY", "self (default), total, calls, p50, p99 or max; or as --by",
              set_key);
  options.Flag("--tree", "show the call tree, from the roots down", request.tree);
  options.Parsed("--callers", "PATTERN", "show who calls these functions", request.callers,
                 Pattern::Parse);
  options.Parsed("--limit", "N", "show no more than N rows", limit,
                 [](std::string_view text) { return ParseCount(text, 1, UINT32_MAX); });
  options.Parsed("--min-percent", "P", "hide what is smaller (default: 0, and 0.5 in trees)",
                 min_percent, ParsePercent);
  presentation.Declare(options, "write JSON, with every row");
  input.DeclareSampleOptions(options, "only this sampled event (default: the first, and calls)");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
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
  WEFT_TRY(CheckViewOfMarkers(input, request));
  const EventSums sums = SumEvents(input, request);
  WEFT_ASSIGN(const Report report, MakeReport(request, input.catalog(), sums.profile));
  WEFT_ASSIGN(const std::optional<CallReport> calls, ReportCalls(input, request));
  const ReportContext context{input.reader(),
                              input.event(),
                              input.filters().Describe(),
                              limit,
                              min_percent,
                              calls ? &*calls : nullptr,
                              input.has_markers() ? &sums.markers : nullptr,
                              sums.pauses};
  input.PrintMergeGapToStderr();
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteReportJson : PrintReport)(out, report, context);
  return presentation.End();
}

}  // namespace weft
