#include <algorithm>

#include "analysis/difference.h"
#include "base/common_options.h"
#include "base/units.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "cli/presentation.h"
#include "format/kind_attributes.h"
#include "output/difference_output.h"
#include "view/difference_page.h"

namespace weft {
namespace {

constexpr int kRegressed = 3;
constexpr uint64_t kUsualComparedRows = 20;
constexpr size_t kMostRegressionsTold = 8;

constexpr Usage kDiffUsage = {
    .synopsis =
        "diff [OPTION...] [BEFORE AFTER]\n       weft diff [OPTION...] BEFORE... --vs AFTER...",
    .description =
        "Compares two recordings of the same work, by default weft.data.old and weft.data.\n"
        "Functions are matched by name and compared by their absolute time, and * marks a change "
        "that noise\ndoes not explain. Several runs, as files or from weft record --append, are "
        "averaged, and measure the noise.",
    .most_operands = Input::kMostOperands};

using ComparedInputs = BothSides<Input>;

Result<double> ParsePercentAsFraction(std::string_view text) {
  WEFT_ASSIGN(const double percent, ParsePercent(text, 100'000));
  return percent / 100;
}

std::vector<std::string> SharedEventNames(const ComparedInputs& inputs) {
  const std::vector<std::string> later = SampledEventNames(inputs[kAfterSide].catalog().kinds);
  std::vector<std::string> shared;
  for (const std::string& name : SampledEventNames(inputs[kBeforeSide].catalog().kinds)) {
    if (std::ranges::count(later, name) > 0 && std::ranges::count(shared, name) == 0) {
      shared.push_back(name);
    }
  }
  return shared;
}

std::string DescribeContents(const Input& input) {
  std::vector<std::string> contents = SampledEventNames(input.catalog().kinds);
  if (!contents.empty()) contents.front().insert(0, "samples of ");
  if (input.has_calls()) contents.insert(contents.begin(), "calls");
  if (contents.empty()) return input.name() + " has neither samples nor calls";
  return fmt::format("{} has {}", input.name(), fmt::join(contents, " and "));
}

// The event of -e, or the first that both have, or else two that count the same thing.
Result<BothSides<KindId>> ChooseComparedEvents(const ComparedInputs& inputs) {
  BothSides<KindId> events = {inputs[kBeforeSide].event(), inputs[kAfterSide].event()};
  const EventKind& before = inputs[kBeforeSide].catalog().kinds[events[kBeforeSide]];
  const EventKind& after = inputs[kAfterSide].catalog().kinds[events[kAfterSide]];
  const auto stem = [](std::string_view name) {
    const size_t colon = std::min(name.rfind(':'), name.size());
    const bool has_modifiers = name.find_first_not_of(":ukhpPGH", colon) == std::string_view::npos;
    return has_modifiers ? name.substr(0, colon) : name;
  };
  if (events[kBeforeSide] != KindId{} && events[kAfterSide] != KindId{}) {
    if (before.name == after.name) return events;
    if (const std::vector<std::string> shared = SharedEventNames(inputs); !shared.empty()) {
      for (const size_t side : {kBeforeSide, kAfterSide}) {
        WEFT_ASSIGN(events[side], FindSampledEvent(inputs[side].catalog(), shared.front()));
      }
      return events;
    }
    if (CountsTime(before) == CountsTime(after) &&
        (CountsTime(before) || stem(before.name) == stem(after.name))) {
      return events;
    }
  }
  return Failure("{}, and {}; record both with the same -e, or both with --calls",
                 DescribeContents(inputs[kBeforeSide]), DescribeContents(inputs[kAfterSide]));
}

Difference CompareCalls(ComparedInputs& inputs, DifferenceRequest request) {
  PairedStacks stacks(inputs[kBeforeSide].reader(), inputs[kAfterSide].reader(), false);
  for (const size_t side : {kBeforeSide, kAfterSide}) {
    StatusLine line(StatusLine::Place::kAtCursor, Input::kProgressDelayNs);
    stacks.AddCalls(side, inputs[side].reader(), inputs[side].calls(),
                    [&](double fraction) { line.ShowProgress("reading", fraction); });
  }
  stacks.Finish();
  request.metric = "calls";
  request.unit = "ns";
  request.of_calls = true;
  return Compare(stacks, std::move(request));
}

Result<Difference> CompareSamples(ComparedInputs& inputs, DifferenceRequest request) {
  WEFT_ASSIGN(const BothSides<KindId> events, ChooseComparedEvents(inputs));
  const FilterOptions& filters = inputs[kAfterSide].filters();
  if (filters.depth || filters.min_time_ns > 0) {
    for (const Input& input : inputs) WEFT_TRY(input.RequireCalls("that filter"));
  }
  const bool is_thinned = !filters.functions.empty() || !filters.threads.empty() ||
                          !filters.pids.empty() || !filters.tids.empty();
  PairedStacks stacks(inputs[kBeforeSide].reader(), inputs[kAfterSide].reader(),
                      inputs[kAfterSide].with_inlined());
  for (const size_t side : {kBeforeSide, kAfterSide}) {
    const auto add = [&](const ListedEvent& listed) {
      if (IsSameEvent(inputs[side].catalog(), listed.event.kind, events[side])) {
        stacks.AddSample(side, listed.event, is_thinned);
      }
    };
    inputs[side].Read(true, Input::Calls::kLeftOut, {.event = add, .pairs_spans = false});
  }
  stacks.Finish();
  const EventKind& before = inputs[kBeforeSide].catalog().kinds[events[kBeforeSide]];
  const EventKind& after = inputs[kAfterSide].catalog().kinds[events[kAfterSide]];
  request.metric = before.name == after.name ? after.name : before.name + " or " + after.name;
  request.unit = UnitOf(after);
  Difference difference = Compare(stacks, std::move(request));
  if (before.name != after.name) {
    difference.caveats.push_back(fmt::format(
        "BEFORE sampled {} and AFTER {}; record both with the same -e", before.name, after.name));
  }
  return difference;
}

Result<Difference> CompareInputs(ComparedInputs& inputs, const DifferenceRequest& request) {
  const bool of_calls = inputs[kBeforeSide].has_calls() && inputs[kAfterSide].has_calls();
  WEFT_ASSIGN(Difference difference, of_calls ? Result<Difference>(CompareCalls(inputs, request))
                                              : CompareSamples(inputs, request));
  std::ranges::move(
      FindCaveats(difference, inputs[kBeforeSide].reader(), inputs[kAfterSide].reader()),
      std::back_inserter(difference.caveats));
  return difference;
}

// Options have no place among the operands, so --vs becomes one that no file is likely to be.
constexpr std::string_view kVersusOperand = "/ --vs /";

Words WithVersusAsOperand(Words words) {
  std::replace(words.begin(), std::ranges::find(words, "--"), std::string("--vs"),
               std::string(kVersusOperand));
  return words;
}

Result<BothSides<Words>> SplitIntoSides(const Words& operands) {
  const std::string usual(kDefaultRecording);
  if (operands.empty()) return BothSides<Words>{Words{usual + ".old"}, Words{usual}};
  if (std::ranges::count(operands, "-") > 1) {
    return Misuse("only one recording can come from standard input; name a file for the other");
  }
  const auto versus = std::ranges::find(operands, kVersusOperand);
  if (versus == operands.end() && operands.size() == 2) {
    return BothSides<Words>{Words{operands.front()}, Words{operands.back()}};
  }
  if (std::ranges::count(operands, kVersusOperand) != 1 || versus == operands.begin() ||
      versus + 1 == operands.end()) {
    return Misuse("these are not two sides; name BEFORE and AFTER, or BEFORE... --vs AFTER...");
  }
  return BothSides<Words>{Words(operands.begin(), versus), Words(versus + 1, operands.end())};
}

Status OpenCompared(ComparedInputs& inputs, const Words& operands) {
  WEFT_ASSIGN(const BothSides<Words> paths, SplitIntoSides(operands));
  inputs[kAfterSide].TakeOptionsOf(inputs[kBeforeSide]);
  for (const size_t side : {kBeforeSide, kAfterSide}) {
    Status status = inputs[side].Open(paths[side]);
    if (status.ok()) continue;
    if (IsMisuse(status)) return status;
    std::string message = Message(status);
    // diff has no such option.
    if (constexpr std::string_view kByOption = " with -i"; message.ends_with(kByOption)) {
      message.resize(message.size() - kByOption.size());
    }
    const auto is_named = [&](const std::string& path) {
      return message.starts_with(path + ' ') || message.find(' ' + path + ':') != std::string::npos;
    };
    if (std::ranges::any_of(paths[side], is_named)) return Failure("{}", message);
    return Failure("{}: {}", inputs[side].name(), message);
  }
  return Ok();
}

Status WriteDifferencePage(const std::string& path, const ComparedInputs& inputs,
                           const Difference& difference, const DifferenceContext& context) {
  if (path == "-") return Misuse("stdout is for the table; name a file with -o");
  Words recordings = inputs[kBeforeSide].paths();
  std::ranges::copy(inputs[kAfterSide].paths(), std::back_inserter(recordings));
  WEFT_ASSIGN(SafeOutputFile file, SafeOutputFile::Create(path, recordings));
  const BothSides<const Reader*> readers = {&inputs[kBeforeSide].reader(),
                                            &inputs[kAfterSide].reader()};
  WEFT_TRY(WriteHtml(file.fd(), MakeDifferencePage(difference, context, readers)).status());
  return file.Commit();
}

// On stderr, where a CI log shows it even if the output goes to a file.
void TellOutcomeOfGate(const Difference& difference) {
  if (!difference.request.fail_above) return;
  for (const std::string& caveat : difference.caveats) Tell("caution: " + caveat);
  for (size_t i = 0; i < std::min(difference.regressions.size(), kMostRegressionsTold); ++i) {
    Tell("regression: " + DescribeRegression(difference, difference.regressions[i]));
  }
  if (difference.regressions.size() > kMostRegressionsTold) {
    Tell(fmt::format(
        "and {}, which --json lists",
        Plural(difference.regressions.size() - kMostRegressionsTold, "more regression")));
  }
  const std::string blind_spot = DescribeBlindSpot(difference);
  if (difference.regressions.empty() && !blind_spot.empty()) Tell(blind_spot);
}

}  // namespace

Result<int> RunDiff(const Words& words) {
  ComparedInputs inputs = {Input("diff"), Input("diff")};
  DifferenceRequest request;
  uint64_t limit = kUsualComparedRows;
  std::string page;
  Presentation presentation;
  Options options;
  options.Text("-o,--output", "FILE.html", "also write a differential flame graph", page);
  // For the help alone: it has become an operand by the time the options are parsed.
  options.Add("--vs", "", "ends the files of BEFORE, and begins those of AFTER",
              [](std::string_view) { return Ok(); });
  options.Parsed("--fail-above", "P%",
                 "exit with 3 if the total, or a function with 5% of it, clearly grew by more",
                 request.fail_above, ParsePercentAsFraction);
  options.Parsed("--noise", "P%", "the standard deviation of identical runs (default: 8% for time)",
                 request.noise, ParsePercentAsFraction);
  options.Parsed("--limit", "N", "show no more than N rows (default: 20)", limit,
                 [](std::string_view text) { return ParseCount(text, 1, UINT32_MAX); });
  presentation.Declare(options, "write JSON, with every function");
  inputs[kBeforeSide].DeclareSampleOptions(
      options, "compare this sampled event (default: calls, or else the first that both have)");
  // In perf diff, -C means something else.
  inputs[kBeforeSide].DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration, "--cpu");
  WEFT_ASSIGN(const std::optional<Words> operands,
              ParseCommandLine(options, WithVersusAsOperand(words), kDiffUsage));
  if (!operands) return 0;

  WEFT_TRY(OpenCompared(inputs, *operands));
  WEFT_ASSIGN(const Difference difference, CompareInputs(inputs, request));
  DifferenceContext context{
      .paths = {inputs[kBeforeSide].name(), inputs[kAfterSide].name()},
      .infos = {&inputs[kBeforeSide].reader().info(), &inputs[kAfterSide].reader().info()},
      .filters = inputs[kAfterSide].filters().Describe(),
      .other_events = SharedEventNames(inputs),
      .limit = limit};
  std::erase(context.other_events, difference.request.metric);
  if (!page.empty()) WEFT_TRY(WriteDifferencePage(page, inputs, difference, context));
  (presentation.json() ? WriteDifferenceJson : PrintDifference)(presentation.Begin(), difference,
                                                                context);
  WEFT_TRY(presentation.End().status());
  TellOutcomeOfGate(difference);
  return difference.regressions.empty() ? 0 : kRegressed;
}

}  // namespace weft
