// Applies the user's patterns to modules as they are loaded, and remembers which have matched.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "format/gap.h"
#include "patch/planner.h"
#include "trace/trace_options.h"

namespace weft {

struct ChoosableModule {
  std::string path;
  bool is_executable = false;
  Planner* planner = nullptr;
};

// As reports will name it.
std::string FunctionNameOf(const ModuleFunction& function, std::string_view module_path);

// For one thread at a time.
class FunctionChooser {
 public:
  explicit FunctionChooser(const TraceOptions& options);

  // False if it can tell, without reading the module's code, that no pattern matches in it.
  bool MayChoose(const Binary& binary, bool is_executable) const;

  // Whether the user has plainly asked for it, as opposed to for a name wherever that may be.
  bool Names(std::string_view path, bool is_executable) const;

  // Both are sorted indexes, which count the module's functions and then its imports.
  std::vector<uint32_t> Choose(const ChoosableModule& module);
  std::vector<uint32_t> Within(const ChoosableModule& module) const;

  // Fails for a pattern that matches nothing in the modules that a program starts with, unless it
  // names a library that is not among them.
  Status CheckMatched(const std::vector<ChoosableModule>& modules) const;

  std::vector<Gap> UnmatchedGaps() const;

 private:
  enum class Role : uint8_t { kTrace, kWithin, kSkip };
  struct Rule {
    Pattern pattern;
    Role role;
    bool matched = false;
  };

  static Status ExplainUnmatched(const Rule& rule, const std::vector<ChoosableModule>& modules);

  bool whole_executable_;
  bool libcalls_;
  std::vector<Rule> rules_;
};

}  // namespace weft
