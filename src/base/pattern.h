// PATTERN[@LIB]: how a user names functions and threads. See docs/profiling.md.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace re2 {
class RE2;
}

namespace weft {

struct PatternCandidate {
  std::string_view name;
  std::string_view symbol;  // the mangled name, if there is one
  std::string_view module_path;
};

class Pattern {
 public:
  static Result<Pattern> Parse(std::string_view text);

  const std::string& text() const { return text_; }

  // Which candidates match: those named exactly if there are any, else those that fit the glob.
  // No match is an error that offers the nearest names; `noun` says what the candidates are.
  Result<std::vector<bool>> Select(const std::vector<PatternCandidate>& candidates,
                                   std::string_view noun) const;

 private:
  bool InLibrary(std::string_view module_path) const;
  bool Fits(std::string_view name) const;

  std::string text_;
  std::string name_;
  std::string library_;
  std::shared_ptr<const re2::RE2> regex_;
};

}  // namespace weft
