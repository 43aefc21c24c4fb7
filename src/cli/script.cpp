#include <unistd.h>

#include "cli/input.h"
#include "cli/presentation.h"
#include "output/script_output.h"
#include "output/step_writer.h"

namespace weft {

Result<int> RunScript(const Words& words) {
  constexpr Usage kUsage = {
      .synopsis = "script [[-i] FILE]... [OPTION...]",
      .description =
          "Lists all events in time order: samples with their stacks, entries and exits, markers "
          "and\nprobe hits with their values, pauses and control changes.",
      .most_operands = Input::kMostOperands};
  Input input("script");
  Presentation presentation;
  Options options;
  input.DeclareFile(options);
  presentation.Declare(options, "write one JSON object a line");
  input.DeclareSampleOptions(options, "only samples of this event");
  input.DeclareFilters(options, Input::Filters::kForAll);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kUsage));
  if (!operands) return 0;

  WEFT_TRY(input.Open(*operands));
  Printer& out = presentation.Begin();
  // Only a file is sure not to end up on the terminal, where progress would mix with it.
  const bool to_file = lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0 && !out.width();
  StepWriter steps(out, input.catalog(), presentation.json());
  EventWriter events(out, input.catalog(), presentation.json(), input.with_inlined());
  input.Read(to_file, Input::Calls::kMerged,
             {.event = [&](const ListedEvent& listed) { events.Write(listed); },
              .step = [&](const ThreadStep& at) { steps.Write(at); },
              .go_on = [&](double) { return !out.closed(); }});
  const bool was_read_to_end = !out.closed();
  WEFT_TRY(out.Finish());
  if (was_read_to_end) input.PrintGapsToStderr();
  return 0;
}

}  // namespace weft
