// What weft list can list. Each returns the exit status.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "binary/binary.h"
#include "cli/presentation.h"

namespace weft {

// Whose code to look at: a file, or else every module of a process.
struct ListSubject {
  std::string binary;
  std::vector<int> pids;
  std::vector<std::string> debug_directories;
};

// A process's modules that cannot be read are left out, each with a message.
Result<std::vector<std::shared_ptr<const Binary>>> OpenListedBinaries(const ListSubject& subject);

Result<int> RunListEvents(std::string_view pattern, Presentation& presentation);
Result<int> RunListFunctions(const ListSubject& subject, std::string_view pattern,
                             Presentation& presentation);
Result<int> RunListMarkers(const ListSubject& subject, std::string_view pattern,
                           Presentation& presentation);
Result<int> RunListLines(const ListSubject& subject, std::string_view function,
                         Presentation& presentation);
Result<int> RunListVariables(const ListSubject& subject, std::string_view place_text,
                             Presentation& presentation);

}  // namespace weft
