#include "cli/commands.h"

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "output/printer.h"

namespace weft {

Result<std::optional<Words>> ParseCommandLine(Options& options, const Words& words,
                                              const Usage& usage) {
  bool help = false;
  options.Flag("-h,--help", "show this text", help);
  WEFT_ASSIGN(Words operands, options.Parse(words, usage.operands));
  if (help) {
    Printer out(STDOUT_FILENO);
    out.Print("Usage: weft {}\n\n{}\n{}", usage.synopsis, usage.description, options.Help());
    WEFT_TRY(out.Finish());
    return std::nullopt;
  }
  if (operands.size() > usage.most_operands) {
    return Misuse("unexpected argument '{}'; the usage is: weft {}", operands[usage.most_operands],
                  Split(usage.synopsis, '\n').front());
  }
  return operands;
}

void Tell(std::string_view message) {
  WriteAll(STDERR_FILENO, fmt::format("weft: {}\n", Printable(message)));
}

}  // namespace weft
