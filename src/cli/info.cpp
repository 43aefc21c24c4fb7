#include "cli/input.h"
#include "cli/presentation.h"
#include "output/info_output.h"

namespace weft {

Result<int> RunInfo(const Words& words) {
  constexpr Usage kUsage = {
      .synopsis = "info [[-i] FILE]... [--snapshot K] [--json]",
      .description =
          "Checks a whole recording, and says how it was made, what it holds and what it lacks.",
      .most_operands = Input::kMostOperands};
  Input input("info");
  Presentation presentation;
  Options options;
  input.DeclareFile(options);
  input.DeclareSnapshot(options);
  presentation.Declare(options);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kUsage));
  if (!operands) return 0;

  WEFT_TRY(input.Open(*operands));
  InfoCounts counts{.by_kind = std::vector<uint64_t>(input.catalog().kinds.size()),
                    .snapshots = input.ShownSnapshots()};
  const auto count = [&](const ListedEvent& listed) {
    ++counts.by_kind[Index(listed.event.kind)];
    if (input.IsMarker(listed.event.kind)) return;
    counts.pauses.Add(input.catalog(), listed.event);
    counts.branches.Add(input.catalog().kinds[listed.event.kind], listed.event);
  };
  input.Read(true, Input::Calls::kLeftOut, {.event = count, .pairs_spans = false});
  counts.by_kind[Index(FindCallKind(input.catalog()))] +=
      input.SumCalls(true, [](CallSums& sums) { return sums.CountAll(); });
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteInfoJson : PrintInfo)(out, input.reader(), counts);
  return presentation.End();
}

}  // namespace weft
