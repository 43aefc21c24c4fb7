#include "base/pattern.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/cpp_names.h"
#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

bool IsRegex(std::string_view text) {
  return text.size() >= 2 && text.front() == '/' && text.back() == '/';
}

bool GlobMatches(const std::string& glob, std::string_view text) {
  return fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

// "f" of "f.isra.0", which the optimiser has made of all of f. A C++ name loses that ending with
// its parameters.
std::string_view WithoutCloneSuffix(std::string_view name) {
  constexpr size_t kNowhere = std::string_view::npos;
  if (name.find('.') == kNowhere || name.find(".part.") != kNowhere ||
      name.find(".cold") != kNowhere)
    return name;
  for (const std::string_view suffix : {".isra.", ".constprop.", ".lto_priv.", ".llvm."})
    name = name.substr(0, name.find(suffix));
  return name;
}

template <typename Predicate>
bool AnySpelling(const PatternCandidate& candidate, Predicate matches) {
  const std::string_view bare = WithoutCloneSuffix(WithoutParameters(candidate.name));
  const std::string_view qualified = WithoutReturnType(bare);
  return matches(candidate.name) || matches(bare) || matches(qualified) ||
         matches(WithoutSuffixes(qualified)) ||
         (!candidate.symbol.empty() && matches(candidate.symbol));
}

// The last word of a plain name. Manglers spell operators and parts of std in their own way.
std::string RequiredWord(std::string_view name) {
  const auto is_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) || c == '_';
  };
  if (!std::ranges::all_of(name, [&](char c) { return is_word(c) || c == ':'; }) ||
      name.starts_with("std:") || name.find("operator") != std::string_view::npos) {
    return "";
  }
  return std::string(name.substr(name.rfind(':') + 1));
}

}  // namespace

Result<Pattern> Pattern::Parse(std::string_view text) {
  Pattern pattern;
  pattern.text_ = pattern.name_ = text;
  if (const size_t at = text.rfind('@'); at != std::string_view::npos && !IsRegex(text)) {
    pattern.name_ = text.substr(0, at);
    pattern.library_ = text.substr(at + 1);
  }
  if (text.empty()) return Misuse("the pattern is empty; write a name, a glob or a /regex/");
  if (IsRegex(pattern.name_)) {
    pattern.regex_ =
        std::make_shared<RE2>(pattern.name_.substr(1, pattern.name_.size() - 2), RE2::Quiet);
    if (!pattern.regex_->ok()) {
      return Misuse("{} is not a valid regular expression ({}); correct it, or write a glob",
                    pattern.name_, pattern.regex_->error());
    }
  }
  pattern.required_word_ = RequiredWord(pattern.name_);
  return pattern;
}

std::function<Status(std::string_view)> AddPatternTo(std::vector<Pattern>& patterns) {
  return [&patterns](std::string_view text) {
    WEFT_ASSIGN(Pattern pattern, Pattern::Parse(text));
    patterns.push_back(std::move(pattern));
    return Ok();
  };
}

bool Pattern::InLibrary(std::string_view module_path) const {
  if (library_.empty()) return true;
  const std::string_view name =
      library_.find('/') == std::string_view::npos ? BaseName(module_path) : module_path;
  // People know libz.so.1.2.13 as libz, or as libz.so.1.
  return name == library_ || GlobMatches(library_, name) || name.starts_with(library_ + '.');
}

Pattern::Fit Pattern::FitOf(const PatternCandidate& candidate) const {
  if (AnySpelling(candidate, [&](std::string_view name) { return name == name_; })) {
    return Fit::kExact;
  }
  return AnySpelling(candidate, [&](std::string_view name) { return Fits(name); }) ? Fit::kLoose
                                                                                   : Fit::kNone;
}

// C++ names can hold a glob's characters.
bool Pattern::MayBeExact() const {
  return !regex_ && (name_.find_first_of("*?[") == std::string::npos ||
                     name_.find_first_of("(<") != std::string::npos ||
                     name_.find("operator") != std::string::npos);
}

std::string Pattern::SuggestAmong(std::vector<std::string> names) const {
  for (std::string& name : names) name = std::string(WithoutParameters(name));
  return SuggestNearest(name_, names);
}

bool Pattern::Fits(std::string_view name) const {
  if (regex_) return RE2::PartialMatch(re2::StringPiece(name.data(), name.size()), *regex_);
  return GlobMatches(name_, name);
}

Result<std::vector<bool>> Pattern::Select(const std::vector<PatternCandidate>& candidates,
                                          std::string_view noun) const {
  std::vector<bool> selected(candidates.size());
  const auto select = [&](bool any_module, auto matches) {
    bool any = false;
    for (size_t i = 0; i < candidates.size(); ++i) {
      if ((any_module || InLibrary(candidates[i].module_path)) &&
          AnySpelling(candidates[i], matches)) {
        selected[i] = any = true;
      }
    }
    return any;
  };
  // The whole text comes first because names such as "memcpy@plt" hold an @ themselves.
  if (select(true, [&](std::string_view name) { return name == text_; }) ||
      select(false, [&](std::string_view name) { return name == name_; }) ||
      select(false, [&](std::string_view name) { return Fits(name); })) {
    return selected;
  }
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const PatternCandidate& candidate : candidates) names.emplace_back(candidate.name);
  return Failure("no {} matches '{}'{}; write an exact name, a glob such as 'parse_*' or a /regex/",
                 noun, text_, SuggestAmong(std::move(names)));
}

}  // namespace weft
