#include "trace/function_chooser.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/symbol_table.h"

namespace weft {
namespace {

using Fit = Pattern::Fit;

// Without @LIB, a glob or regex is for the executable, and an exact name for every module.
Fit LoosestFit(const Pattern& pattern, std::string_view path, bool is_executable) {
  if (pattern.NamesLibrary()) return pattern.InLibrary(path) ? Fit::kLoose : Fit::kNone;
  if (is_executable) return Fit::kLoose;
  return pattern.MayBeExact() ? Fit::kExact : Fit::kNone;
}

Fit FitOfSymbol(const Pattern& pattern, std::string_view symbol) {
  if (pattern.MatchesAll()) return Fit::kLoose;
  // Demangling all of a large library would take longer than planning it.
  if (symbol.find(pattern.required_word()) == std::string_view::npos) return Fit::kNone;
  const DemangledName name = Demangle(symbol);
  return pattern.FitOf({name.name, name.symbol});
}

Fit FitOfFunction(const Pattern& pattern, const ModuleFunction& function, std::string_view path) {
  if (function.symbols.empty()) {
    return pattern.MatchesAll() ? Fit::kLoose : pattern.FitOf({FunctionNameOf(function, path)});
  }
  Fit best = Fit::kNone;
  for (const std::string_view symbol : function.symbols) {
    best = std::max(best, FitOfSymbol(pattern, symbol));
  }
  return best;
}

// Those that are named exactly, if there are any.
std::vector<uint32_t> Matches(const Pattern& pattern, const ChoosableModule& module,
                              bool with_imports) {
  const Fit loosest = LoosestFit(pattern, module.path, module.is_executable);
  if (loosest == Fit::kNone) return {};
  std::vector<Fit> fits;
  for (const ModuleFunction& function : module.planner->functions()) {
    fits.push_back(FitOfFunction(pattern, function, module.path));
  }
  if (with_imports) {
    for (const std::string_view symbol : module.planner->imports()) {
      fits.push_back(FitOfSymbol(pattern, symbol));
    }
  }
  const Fit needed = fits.empty() ? loosest : std::max(loosest, std::ranges::max(fits));
  std::vector<uint32_t> matches;
  for (uint32_t i = 0; i < fits.size(); ++i) {
    if (fits[i] >= needed) matches.push_back(i);
  }
  return matches;
}

std::vector<uint32_t> IndexesOf(const std::vector<bool>& flags) {
  std::vector<uint32_t> indexes;
  for (uint32_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) indexes.push_back(i);
  }
  return indexes;
}

}  // namespace

std::string FunctionNameOf(const ModuleFunction& function, std::string_view module_path) {
  if (!function.symbols.empty()) return Demangle(function.symbols.front()).name;
  return fmt::format("{}+{:#x}", BaseName(module_path), function.offset);
}

FunctionChooser::FunctionChooser(const TraceOptions& options)
    : whole_executable_(options.whole_executable), libcalls_(options.libcalls) {
  // In this order, as a later rule overrides an earlier one.
  for (const Pattern& pattern : options.calls) rules_.push_back({pattern, Role::kTrace});
  for (const Pattern& pattern : options.skip) rules_.push_back({pattern, Role::kSkip});
  for (const Pattern& pattern : options.within) rules_.push_back({pattern, Role::kWithin});
}

bool FunctionChooser::MayChoose(const Binary& binary, bool is_executable) const {
  if (is_executable) return true;
  std::vector<const Pattern*> names;
  for (const Rule& rule : rules_) {
    const Fit loosest = LoosestFit(rule.pattern, binary.path, false);
    if (loosest == Fit::kLoose || rule.pattern.name().starts_with(BaseName(binary.path)))
      return true;
    if (loosest == Fit::kExact) names.push_back(&rule.pattern);
  }
  if (names.empty()) return false;
  const std::unique_ptr<ElfFile> elf = binary.OpenElf();
  if (!elf) return false;
  std::unique_ptr<ElfFile> debug;
  if (elf->FindSection(".symtab") == nullptr) debug = binary.OpenDebugFile(*elf);
  if (!debug) debug = OpenMiniDebugInfo(*elf);
  return std::ranges::any_of(ReadCodeSymbols({elf.get(), debug.get()}), [&](const Symbol& symbol) {
    return std::ranges::any_of(names, [&](const Pattern* pattern) {
      return FitOfSymbol(*pattern, symbol.name) == Fit::kExact;
    });
  });
}

bool FunctionChooser::Names(std::string_view path, bool is_executable) const {
  return is_executable || std::ranges::any_of(rules_, [&](const Rule& rule) {
           return rule.role != Role::kSkip && LoosestFit(rule.pattern, path, false) == Fit::kLoose;
         });
}

std::vector<uint32_t> FunctionChooser::Choose(const ChoosableModule& module) {
  const bool with_imports = libcalls_ && module.is_executable;
  std::vector<bool> traced(module.planner->functions().size(),
                           whole_executable_ && module.is_executable);
  if (with_imports) traced.resize(traced.size() + module.planner->imports().size(), true);
  for (Rule& rule : rules_) {
    for (const uint32_t index : Matches(rule.pattern, module, with_imports)) {
      rule.matched = true;
      traced[index] = rule.role != Role::kSkip;
    }
  }
  return IndexesOf(traced);
}

std::vector<uint32_t> FunctionChooser::Within(const ChoosableModule& module) const {
  std::vector<uint32_t> within;
  for (const Rule& rule : rules_) {
    if (rule.role != Role::kWithin) continue;
    std::ranges::copy(Matches(rule.pattern, module, libcalls_ && module.is_executable),
                      std::back_inserter(within));
  }
  std::ranges::sort(within);
  return within;
}

Status FunctionChooser::CheckMatched(const std::vector<ChoosableModule>& modules) const {
  for (const Rule& rule : rules_) {
    const auto is_its_library = [&](const auto& m) { return rule.pattern.InLibrary(m.path); };
    if (!rule.matched && std::ranges::any_of(modules, is_its_library)) {
      return ExplainUnmatched(rule, modules);
    }
  }
  return Ok();
}

Status FunctionChooser::ExplainUnmatched(const Rule& rule,
                                         const std::vector<ChoosableModule>& modules) {
  const Pattern& pattern = rule.pattern;
  std::vector<std::string> names;
  for (const ChoosableModule& module : modules) {
    if (module.planner == nullptr) continue;
    for (const ModuleFunction& function : module.planner->functions()) {
      if (function.symbols.empty()) continue;
      if (FitOfFunction(pattern, function, module.path) != Fit::kNone) {
        return Failure("no function {} matches '{}', but one in {} does; write {}",
                       pattern.NamesLibrary() ? "there" : "of the executable", pattern.text(),
                       BaseName(module.path),
                       ShellWords({fmt::format("{}@{}", pattern.name(), BaseName(module.path))}));
      }
      if (pattern.InLibrary(module.path)) names.push_back(FunctionNameOf(function, module.path));
    }
  }
  return Failure(
      "no function matches '{}'{}; weft list functions -x FILE shows what there is, less what "
      "was inlined. If its module is loaded or exec'd later, add --pending",
      pattern.text(), pattern.SuggestAmong(std::move(names)));
}

std::vector<Gap> FunctionChooser::UnmatchedGaps() const {
  std::vector<Gap> gaps;
  for (const Rule& rule : rules_) {
    if (rule.matched) continue;
    gaps.push_back({gap_kind::kUnmatchedPatterns, 1,
                    fmt::format("patterns that matched no function: {}", rule.pattern.text()),
                    "check the spelling with weft list functions, and that its module is loaded"});
  }
  return gaps;
}

}  // namespace weft
