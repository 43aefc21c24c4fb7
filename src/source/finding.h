// One line of weft doctor.
#pragma once

#include <string>

#include "base/status.h"
#include "base/text.h"

namespace weft {

struct Finding {
  static Finding Of(std::string feature, bool works, std::string if_so, std::string if_not,
                    std::string remedy) {
    if (works) return {std::move(feature), true, std::move(if_so)};
    return {std::move(feature), false, std::move(if_not), std::move(remedy)};
  }

  static Finding FromError(std::string feature, const Status& status) {
    auto [cause, remedy] = CauseAndRemedy(Message(status));
    return {std::move(feature), false, std::move(cause), std::move(remedy)};
  }

  std::string feature;
  bool works = false;
  std::string detail;
  std::string remedy;  // if it does not work
};

}  // namespace weft
