#include <unistd.h>

#include "cli/input.h"
#include "cli/presentation.h"
#include "output/script_output.h"
#include "output/step_writer.h"

namespace weft {

Result<int> RunScript(const Words& words) {
  constexpr Usage kUsage = {
      .synopsis = "script [-i FILE] [OPTION...]",
      .description = "Lists samples with their stacks, and entries and exits, in time order.",
      .most_operands = 1};
  Input input;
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
  MergedCalls calls(input.reader(), input.calls());
  StepWriter steps(out, input.catalog(), presentation.json());
  const auto write_calls_up_to = [&](uint64_t time_ns) {
    while (const auto step = out.closed() ? std::nullopt : calls.NextUpTo(time_ns))
      steps.Write(*step);
  };
  input.Read(to_file, [&](const Event& event) {
    write_calls_up_to(event.time_ns);
    (presentation.json() ? WriteEventJson : PrintEvent)(out, input.catalog(), event,
                                                        input.with_inlined());
    return !out.closed();
  });
  write_calls_up_to(UINT64_MAX);
  const bool was_read_to_end = !out.closed();
  WEFT_TRY(out.Finish());
  if (was_read_to_end) input.PrintGapsToStderr(calls.gap());
  return 0;
}

}  // namespace weft
