#include <unistd.h>

#include "cli/input.h"
#include "output/info_output.h"

namespace weft {

Result<int> RunInfo(const Words& words) {
  constexpr Usage kUsage = {
      .synopsis = "info [-i FILE] [--json]",
      .description =
          "Checks a whole recording, and says how it was made, what it holds and what it lacks.",
      .most_operands = 1};
  Input input;
  bool json = false;
  bool no_pager = false;
  Options options;
  input.DeclareFile(options);
  options.Flag("--json", "write JSON", json);
  options.Flag("--no-pager", "do not use a pager", no_pager);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kUsage));
  if (!operands) return 0;

  WEFT_TRY(input.Open(*operands));
  std::vector<uint64_t> counts(input.catalog().kinds.size());
  input.Read(true, [&](const Event& event) {
    ++counts[Index(event.kind)];
    return true;
  });
  Printer out(STDOUT_FILENO);
  if (!json && !no_pager) out.UsePager();
  (json ? WriteInfoJson : PrintInfo)(out, input.reader(), counts);
  return Done(out);
}

}  // namespace weft
