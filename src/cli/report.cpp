#include <algorithm>
#include <array>

#include "base/common_options.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/presentation.h"
#include "output/report_output.h"
#include "output/value_report.h"

namespace weft {
namespace {

constexpr Usage kReportUsage = {
    .synopsis = "report [[-i] FILE]... [OPTION...]",
    .description =
        "Shows where the time went. Self is the share spent in a function itself, and "
        "Total adds its callees.\nTraced calls also have a count, and the median, 99th percentile "
        "and longest of their durations.\nMarkers are counted by name, with the durations of spans "
        "and the range of counters.\nProbe hits are counted by name too. Hits and calls can also "
        "be counted by one of their values.",
    .most_operands = Input::kMostOperands};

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
Result<std::optional<CallReport>> ReportCalls(Input& input, const ReportRequest& request,
                                              const WaitLog& waits) {
  if (request.order > Column::kTotal && !input.has_markers())
    WEFT_TRY(input.RequireCalls("that order"));
  if (!input.has_calls()) return std::nullopt;
  if (request.grouping != Grouping::kCpu) {
    return input.SumCalls(true, [&](CallSums& sums) {
      return sums.MakeReport(request, input.has_waits() ? &waits : nullptr);
    });
  }
  if (input.event() != KindId{}) return std::nullopt;
  return Failure("calls are recorded without their CPU; use --by thread, or record with --sample");
}

// Markers and probes have no places or CPUs to be grouped by, and only probes can have stacks.
Status CheckViewOfHits(const Input& input, const ReportRequest& request) {
  if (input.OnlyHits().empty()) return Ok();
  const bool by_name_or_task = request.grouping == Grouping::kFunction ||
                               request.grouping == Grouping::kThread ||
                               request.grouping == Grouping::kProcess;
  const bool needs_stacks = request.tree || request.callers;
  if (needs_stacks ? input.has_only_probe_stacks() : by_name_or_task) return Ok();
  if (needs_stacks && input.has_probes()) {
    return Failure(
        "that view needs stacks, and {} has only {} without them; record with --probe-stacks, "
        "--sample or --calls",
        input.name(), input.OnlyHits());
  }
  return Failure(
      "that view needs samples or calls, and {} has only {}; use --by thread or --by process, "
      "or record with --sample or --calls too",
      input.name(), input.OnlyHits());
}

// Only the calls can show which markers and probe hits are within a function.
bool HitsNeedCalls(const Input& input) {
  return (input.has_markers() || input.has_probes()) && !input.filters().functions.empty();
}

// Of markers, or of probes.
class HitSums {
 public:
  HitSums(const Catalog& catalog, Grouping grouping, std::string_view type)
      : type_(type), by_name_(catalog, Grouping::kFunction, type) {
    if (grouping == Grouping::kThread || grouping == Grouping::kProcess) {
      by_task_.emplace(catalog, grouping, type);
    }
  }

  void Add(const ListedEvent& listed) {
    by_name_.Add(listed);
    if (by_task_) by_task_->Add(listed);
  }

  void AddSpan(KindId end, const Span& span) {
    by_name_.AddSpan(end, span);
    if (by_task_) by_task_->AddSpan(end, span);
  }

  MarkerReport Finish(Column order) const {
    return {type_, by_name_.Rows(order),
            by_task_ ? std::optional(by_task_->Rows(order)) : std::nullopt};
  }

 private:
  std::string_view type_;
  MarkerSums by_name_;
  std::optional<MarkerSums> by_task_;
};

struct ReportedSums {
  WaitSums waits;
  WaitLog wait_log;  // only if there are calls
  Profile profile;
  bool profile_of_probes = false;
  MarkerReport markers;
  MarkerReport probes;
  PauseSums pauses;
};

ReportedSums SumEvents(Input& input, const ReportRequest& request) {
  const Catalog& catalog = input.catalog();
  ReportedSums sums{
      .waits = WaitSums(catalog),
      .wait_log = WaitLog(catalog),
      .profile_of_probes = input.has_only_probe_stacks() && (request.tree || request.callers)};
  HitSums markers(catalog, request.grouping, kMarkerType);
  HitSums probes(catalog, request.grouping, kProbeType);
  const auto add_event = [&](const ListedEvent& listed) {
    if (input.IsMarker(listed.event.kind)) {
      markers.Add(listed);
    } else if (input.IsEvent(listed.event.kind)) {
      sums.profile.Add(listed.event);
    } else if (input.IsProbe(listed.event.kind)) {
      probes.Add(listed);
      if (sums.profile_of_probes) sums.profile.Add(listed.event, 1);
    } else {
      sums.pauses.Add(catalog, listed.event);
    }
  };
  const auto add_state = [&, logs = input.has_calls()](const StateSpan& span, bool is_wanted) {
    if (is_wanted) sums.waits.Add(span);
    if (logs) sums.wait_log.Add(span);
  };
  const auto add_wall_clock = [&, is_shown = input.shows_wall_clock()](const Event& sample) {
    sums.waits.AddWallClock(sample);
    if (is_shown) sums.profile.Add(sample);
  };
  input.Read(true, HitsNeedCalls(input) ? Input::Calls::kMerged : Input::Calls::kLeftOut,
             {.event = add_event,
              .span = [&](KindId end, const Span& span) { markers.AddSpan(end, span); },
              .state = add_state,
              .wall_clock = add_wall_clock});
  sums.markers = markers.Finish(request.order);
  sums.probes = probes.Finish(request.order);
  return sums;
}

Result<ValueReport> ReportValues(Input& input, const std::string& name, ValueView view,
                                 Column order) {
  WEFT_ASSIGN(ValuePath path, ValuePath::Create(name, input.catalog()));
  ValueSums sums(input.catalog(), std::move(path), view);
  if (order != Column::kSelf && order != Column::kCalls &&
      (view == ValueView::kHistogram || !sums.needs_calls())) {
    return Misuse(
        "that order is for --by-value with an argument or result of calls; leave out --sort");
  }
  EventVisitor visitor{.event = [&](const ListedEvent& listed) { sums.Add(listed.event); },
                       .pairs_spans = false};
  if (sums.needs_calls()) visitor.step = [&](const ThreadStep& at) { sums.Add(at); };
  const bool merges = sums.needs_calls() || HitsNeedCalls(input);
  input.Read(true, merges ? Input::Calls::kMerged : Input::Calls::kLeftOut, visitor);
  input.PrintMergeGapToStderr();
  return std::move(sums).Finish(order);
}

}  // namespace

Result<int> RunReport(const Words& words) {
  Input input("report");
  ReportRequest request;
  std::optional<uint64_t> limit;
  std::optional<double> min_percent;
  std::optional<std::string> by_value;
  std::optional<std::string> histogram;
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
  const auto as_name = [](std::string_view text) -> Result<std::string> {
    return std::string(text);
  };
  options.Parsed("--by-value", "NAME", "count by this value, as in n, order.id or '$retval'",
                 by_value, as_name);
  options.Parsed("--histogram", "NAME", "show how this value is spread", histogram, as_name);
  options.Parsed("--limit", "N", "show no more than N rows", limit,
                 [](std::string_view text) { return ParseCount(text, 1, UINT32_MAX); });
  options.Parsed("--min-percent", "P", "hide what is smaller (default: 0, and 0.5 in trees)",
                 min_percent, [](std::string_view text) { return ParsePercent(text, 100); });
  presentation.Declare(options, "write JSON, with every row");
  input.DeclareSampleOptions(options, "only this sampled event (default: the first, and calls)");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kReportUsage));
  if (!operands) return 0;
  const std::array views = {request.tree, request.callers.has_value(),
                            request.grouping != Grouping::kFunction, by_value.has_value(),
                            histogram.has_value()};
  if (std::ranges::count(views, true) > 1) {
    return Misuse(
        "--tree, --callers, --by, --by-value and --histogram are different views; give one, and "
        "narrow it with filters such as --tid");
  }

  WEFT_TRY(input.Open(*operands));
  if (by_value || histogram) {
    WEFT_ASSIGN(
        const ValueReport values,
        ReportValues(input, by_value.value_or(histogram.value_or("")),
                     by_value ? ValueView::kByValue : ValueView::kHistogram, request.order));
    (presentation.json() ? WriteValueReportJson : PrintValueReport)(
        presentation.Begin(), values,
        {input.reader(), input.event(), input.filters().Describe(), input.ShownSnapshots(), limit,
         min_percent});
    return presentation.End();
  }
  request.with_inlined = input.with_inlined();
  WEFT_TRY(CheckViewOfHits(input, request));
  const ReportedSums sums = SumEvents(input, request);
  WEFT_ASSIGN(const Report report, MakeReport(request, input.catalog(), sums.profile));
  WEFT_ASSIGN(const std::optional<CallReport> calls, ReportCalls(input, request, sums.wait_log));
  std::optional<WaitReport> waits;
  std::optional<Report> waiting;
  if (input.has_waits()) {
    waits = sums.waits.Finish(request.with_inlined);
    WEFT_ASSIGN(waiting, MakeReport(request, input.catalog(), sums.waits.profile()));
  }
  const ReportContext context{input.reader(),
                              input.event(),
                              input.filters().Describe(),
                              input.ShownSnapshots(),
                              limit,
                              min_percent,
                              calls ? &*calls : nullptr,
                              input.has_markers() ? &sums.markers : nullptr,
                              input.has_probes() ? &sums.probes : nullptr,
                              sums.pauses,
                              sums.profile_of_probes,
                              waits ? &*waits : nullptr,
                              waiting ? &*waiting : nullptr};
  input.PrintMergeGapToStderr();
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteReportJson : PrintReport)(out, report, context);
  return presentation.End();
}

}  // namespace weft
