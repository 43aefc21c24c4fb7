#include "analysis/thread_listing.h"
#include "cli/input.h"
#include "cli/presentation.h"
#include "output/replay_text.h"
#include "output/script_output.h"
#include "output/step_writer.h"
#include "output/wait_text.h"

namespace weft {
namespace {

constexpr Usage kReplayUsage = {
    .synopsis = "replay [[-i] FILE]... [OPTION...]",
    .description =
        "Lists each thread's traced calls, nested, with their "
        "durations and values, and its markers\nand probe hits among them.",
    .most_operands = Input::kMostOperands};

Result<int> ReplayAsJson(const Input& input, ThreadListing& listing, Printer& out) {
  StepWriter steps(out, input.catalog(), true);
  EventWriter events(out, input.catalog(), true, true);
  JsonWriter json(out);
  listing.List(
      {.step = [&](const ThreadStep& at) { steps.Write(at); },
       .event = [&](TaskId, const ListedEvent& listed) { events.Write(listed); },
       .wait = [&](TaskId, const StateSpan& wait) { WriteWaitLine(json, input.catalog(), wait); },
       .go_on = [&] { return !out.closed(); }});
  WEFT_TRY(out.Finish());
  WEFT_TRY(listing.status());
  if (!out.closed()) input.PrintGapsToStderr();
  return 0;
}

Result<int> ReplayAsText(const Input& input, ThreadListing& listing, Printer& out) {
  ReplayPrinter printer(out, input.catalog());
  listing.List(
      {.step = [&](const ThreadStep& at) { printer.Write(at); },
       .event = [&](TaskId thread, const ListedEvent& listed) { printer.Write(thread, listed); },
       .wait = [&](TaskId thread, const StateSpan& wait) { printer.Write(thread, wait); },
       .go_on = [&] { return !out.closed(); }});
  printer.Finish(input.reader().info(), input.filters().Describe());
  WEFT_TRY(out.Finish());
  WEFT_TRY(listing.status());
  return 0;
}

}  // namespace

Result<int> RunReplay(const Words& words) {
  Input input("replay");
  Presentation presentation;
  Options options;
  input.DeclareFile(options);
  presentation.Declare(options, "write one JSON object a line, as weft script does");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kReplayUsage));
  if (!operands) return 0;

  WEFT_TRY(input.Open(*operands));
  if (input.event() != KindId{} && !input.has_markers() && !input.has_probes()) {
    WEFT_TRY(input.RequireCalls("weft replay"));
  }
  using Interruptions = ThreadListing::Interruptions;
  ThreadListing listing(input.reader(), input.calls(),
                        presentation.json() ? Interruptions::kLast : Interruptions::kInEachThread);
  input.Read(true, Input::Calls::kLeftOut,
             {.event = [&](const ListedEvent& listed) { listing.Add(listed); },
              .state = [&](const StateSpan& span, bool) { listing.Add(span); },
              .go_on = [&](double) { return listing.status().ok(); }});
  if (listing.needs_values()) {
    WEFT_ASSIGN(const std::unique_ptr<Reader> other, input.Reopen());
    listing.ReadValues(*other);
  }
  WEFT_TRY(listing.status());
  return (presentation.json() ? ReplayAsJson : ReplayAsText)(input, listing, presentation.Begin());
}

}  // namespace weft
