#pragma once

#include <unistd.h>

#include "base/options.h"
#include "output/printer.h"

namespace weft {

// A command's standard output: JSON, or text that is paged on a terminal.
class Presentation {
 public:
  void Declare(Options& options, std::string json_help = "write JSON") {
    options.Flag("--json", std::move(json_help), json_);
    options.Flag("--no-pager", "do not use a pager", no_pager_);
  }

  bool json() const { return json_; }

  // Call it once there is something to show, as the pager takes the screen.
  Printer& Begin() {
    if (!json_ && !no_pager_) out_.UsePager();
    return out_;
  }

  // Gives the command's status.
  Result<int> End() {
    WEFT_TRY(out_.Finish());
    return 0;
  }

 private:
  bool json_ = false;
  bool no_pager_ = false;
  Printer out_{STDOUT_FILENO};
};

}  // namespace weft
