// PATTERN[@LIB]: how a user names functions and threads. See docs/profiling.md.
#pragma once

#include <cstdint>
#include <functional>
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
  const std::string& name() const { return name_; }  // less the @LIB

  bool NamesLibrary() const { return !library_.empty(); }
  bool InLibrary(std::string_view module_path) const;

  // Of the name alone, wherever the candidate is.
  enum class Fit : uint8_t { kNone, kLoose, kExact };
  Fit FitOf(const PatternCandidate& candidate) const;

  bool MatchesAll() const { return name_ == "*"; }
  bool MayBeExact() const;

  // What the symbol of any match holds, mangled or not. It may be empty.
  std::string_view required_word() const { return required_word_; }

  // " (did you mean a or b?)", or nothing.
  std::string SuggestAmong(std::vector<std::string> names) const;

  // Which candidates match: those named exactly if there are any, else those that fit the glob.
  // No match is an error that offers the nearest names; `noun` says what the candidates are.
  Result<std::vector<bool>> Select(const std::vector<PatternCandidate>& candidates,
                                   std::string_view noun) const;

 private:
  bool Fits(std::string_view name) const;

  std::string text_;
  std::string name_;
  std::string library_;
  std::string required_word_;
  std::shared_ptr<const re2::RE2> regex_;
};

// The handler of an option that takes a pattern, and can repeat.
std::function<Status(std::string_view)> AddPatternTo(std::vector<Pattern>& patterns);

}  // namespace weft
