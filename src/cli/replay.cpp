#include "analysis/call_timeline.h"
#include "cli/input.h"
#include "cli/presentation.h"
#include "output/replay_text.h"
#include "output/step_writer.h"

namespace weft {
namespace {

constexpr Usage kReplayUsage = {
    .synopsis = "replay [-i FILE] [OPTION...]",
    .description = "Lists each thread's traced calls, nested, with their durations.",
    .most_operands = 1};

template <typename Writer>
void ReplayThreads(const Input& input, const Printer& out, Writer& writer) {
  for (const CallTrack* track : input.calls().tracks) {
    CallTimeline timeline(input.reader(), *track, input.calls());
    while (!timeline.done() && !out.closed()) {
      if (const std::optional<CallStep> step = timeline.Advance()) {
        writer.Write({track->task, timeline.depth(), *step});
      }
    }
  }
}

}  // namespace

Result<int> RunReplay(const Words& words) {
  Input input;
  Presentation presentation;
  Options options;
  input.DeclareFile(options);
  presentation.Declare(options, "write one JSON object a line, as weft script does");
  input.DeclareFilters(options, Input::Filters::kAlsoDepthAndDuration);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kReplayUsage));
  if (!operands) return 0;

  WEFT_TRY(input.Open(*operands));
  WEFT_TRY(input.RequireCalls("weft replay"));
  Printer& out = presentation.Begin();
  if (presentation.json()) {
    StepWriter writer(out, input.catalog(), true);
    ReplayThreads(input, out, writer);
    WEFT_TRY(out.Finish());
    if (!out.closed()) input.PrintGapsToStderr();
    return 0;
  }
  ReplayPrinter printer(out, input.catalog());
  ReplayThreads(input, out, printer);
  printer.Finish(input.reader().info(), input.filters().Describe());
  return presentation.End();
}

}  // namespace weft
