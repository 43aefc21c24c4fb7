#include "probe/place_finder.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/cpp_names.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/function_ranges.h"

namespace weft {
namespace {

using Fit = Pattern::Fit;

// gcc has split these off a function, and entering one is no call of it.
bool IsPartOfFunction(std::string_view symbol) {
  return symbol.find(".cold") != std::string_view::npos ||
         symbol.find(".part.") != std::string_view::npos;
}

Fit FitOfName(const Pattern& pattern, std::string_view symbol) {
  if (symbol.find(pattern.required_word()) == std::string_view::npos) return Fit::kNone;
  if (IsPartOfFunction(symbol)) return symbol == pattern.name() ? Fit::kExact : Fit::kNone;
  const DemangledName name = Demangle(symbol);
  return pattern.FitOf({name.name, name.symbol});
}

uint32_t DeclaredLine(const CodePoint& point) { return FirstLineOf(point.function()); }

CodePoint EntryAt(DebugInfo& debug, uint64_t address) {
  CodePoint entry = PointAt(debug, address, Viewpoint::kHolderAlone);
  if (!entry.has_source()) return entry;
  entry.file = SourceFileOf(entry.holder);
  entry.line = DeclaredLine(entry);
  return entry;
}

// Each unit has entries of its own, so these are told by where they are written.
bool AreInOneFunction(const CodePoint& a, const CodePoint& b) {
  return a.has_source() && b.has_source() && DeclaredLine(a) == DeclaredLine(b) &&
         NameOf(a.function()) == NameOf(b.function());
}

std::optional<uint64_t> StartOfRange(const ElfFile& elf, uint64_t address) {
  for (const FunctionRange& range : ReadFunctionRanges(elf)) {
    if (range.start <= address && address < range.end) return range.start;
  }
  return std::nullopt;
}

Gap DuplicatesGap(const Place& place, const ProbedModule& module, size_t count) {
  return {gap_kind::kRefusedProbes, count,
          fmt::format("duplicates of {} that the compiler has made in {}, which gdb's breakpoint "
                      "and this probe leave out",
                      place.text, BaseName(module.binary().path)),
          "add --probe-copies to have a hit for each of them too"};
}

}  // namespace

std::string NearestLines(std::vector<uint32_t> lines, uint32_t line, uint32_t origin) {
  std::ranges::stable_sort(lines, {},
                           [&](uint32_t other) { return std::abs(int64_t{other} - line); });
  lines.resize(std::min<size_t>(lines.size(), 3));
  std::ranges::sort(lines);
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) text += i + 1 == lines.size() ? " and " : ", ";
    text += std::to_string(lines[i] - origin);
  }
  return text;
}

SourceFile& PlaceFinder::File(const std::string& path) {
  return files_.try_emplace(path, module_.debug(), path).first->second;
}

// Reports call a function that has no symbol FILE+0xOFFSET.
std::optional<uint64_t> PlaceFinder::UnnamedAddress(std::string_view name) {
  const std::string stem = fmt::format("{}+", BaseName(module_.binary().path));
  const std::optional<uint64_t> offset =
      name.starts_with(stem) ? ParseConstant(name.substr(stem.size())) : std::nullopt;
  return offset ? module_.elf().AddressOf(*offset) : std::nullopt;
}

std::vector<CodePoint> PlaceFinder::Entries(const Pattern& pattern) {
  if (const std::optional<uint64_t> address = UnnamedAddress(pattern.name())) {
    return {PointAt(module_.debug(), *address, Viewpoint::kHolder)};
  }
  const bool is_chosen = is_main_ || pattern.NamesLibrary();
  if (!is_chosen && !pattern.MayBeExact()) return {};
  Fit needed = is_chosen ? Fit::kLoose : Fit::kExact;
  std::set<uint64_t> addresses;
  for (const Symbol& symbol : module_.symbols()) {
    const Fit fit = FitOfName(pattern, symbol.name);
    if (fit == Fit::kNone || module_.elf().CodeSectionAt(symbol.start) == nullptr) continue;
    if (fit > needed) addresses.clear();
    needed = std::max(needed, fit);
    if (fit == needed) addresses.insert(symbol.start);
  }
  if (!is_chosen && addresses.empty()) return {};

  std::vector<CodePoint> entries;
  for (CodePoint& copy : FindFunctionCopies(module_.debug(), pattern)) {
    const DemangledName name = FunctionNameOf(copy.function());
    const Fit fit = pattern.FitOf({name.name, name.symbol});
    if (fit > needed) addresses.clear();
    needed = std::max(needed, fit);
    if (fit != needed) continue;
    const Symbol* symbol = module_.SymbolAt(copy.address);
    if (copy.is_inlined()) {
      entries.push_back(std::move(copy));
    } else if (symbol == nullptr || !IsPartOfFunction(symbol->name)) {
      addresses.insert(copy.address);
    }
  }
  for (const uint64_t address : addresses) entries.push_back(EntryAt(module_.debug(), address));
  std::ranges::stable_sort(entries, {}, &CodePoint::address);
  return entries;
}

Result<FoundPlace> PlaceFinder::Find(const Place& place) {
  if (!place.IsInKernel() && !place.pattern.InLibrary(module_.binary().path)) return FoundPlace{};
  if (place.kind == Place::Kind::kFileLine) return FindFileLine(place);
  if (place.kind == Place::Kind::kOffset &&
      place.pattern.name() == BaseName(module_.binary().path)) {
    const std::optional<uint64_t> address = module_.elf().AddressOf(place.number);
    if (const auto start = address ? StartOfRange(module_.elf(), *address) : std::nullopt;
        start && Entries(place.pattern).empty()) {
      Place within = place;
      within.number = *address - *start;
      return FindOffset(within, {{.address = *start}});
    }
  }
  const std::vector<CodePoint> entries = Entries(place.pattern);
  if (entries.empty()) return FoundPlace{};
  if (place.kind == Place::Kind::kFunctionLine) return FindFunctionLine(place, entries);
  if (place.kind == Place::Kind::kOffset) return FindOffset(place, entries);
  if (place.kind == Place::Kind::kReturn) return FindReturns(place, entries);
  FoundPlace found;
  for (const CodePoint& entry : entries) {
    found.spots.push_back({entry, entry.is_inlined() ? Moment::kBefore : Moment::kEntry});
  }
  const auto inlined = std::ranges::find_if(entries, &CodePoint::is_inlined);
  if (inlined != entries.end() && place.pattern.MayBeExact()) AddDuplicates(place, *inlined, found);
  return found;
}

// The debug information names one entry for each inlined call, though the optimiser may go on to
// copy it. gcc marks each copy with the function's first line.
void PlaceFinder::AddDuplicates(const Place& place, const CodePoint& entry, FoundPlace& found) {
  if (entry.unit->IsByClang()) return;
  std::vector<CodePoint> copies = File(entry.file).PointsOf(entry.line).copies;
  std::erase_if(copies, [&](const CodePoint& copy) {
    return !copy.is_inlined() || !AreInOneFunction(copy, entry) ||
           NumberOf(copy.function(), DW_AT_call_line) == entry.line ||
           std::ranges::any_of(
               found.spots, [&](const Spot& spot) { return spot.point.address == copy.address; });
  });
  if (!all_copies_ && !copies.empty())
    return found.gaps.push_back(DuplicatesGap(place, module_, copies.size()));
  for (CodePoint& copy : copies) found.spots.push_back({std::move(copy)});
}

std::vector<Spot> PlaceFinder::SpotsOf(SourceFile& file, uint32_t line, const CodePoint* function,
                                       SourceFile::Points& points) const {
  points = file.PointsOf(line);
  for (std::vector<CodePoint>* list : {&points.firsts, &points.copies}) {
    std::erase_if(*list, [&](const CodePoint& point) {
      return function != nullptr && !AreInOneFunction(point, *function);
    });
  }
  std::vector<Spot> spots;
  for (const CodePoint& point :
       all_copies_ || points.firsts.empty() ? points.copies : points.firsts) {
    spots.push_back({point});
  }
  return spots;
}

void PlaceFinder::AddLine(const Place& place, SourceFile& file, uint32_t line,
                          const CodePoint* function, FoundPlace& found) {
  SourceFile::Points points;
  const std::vector<Spot> spots = SpotsOf(file, line, function, points);
  found.spots.insert(found.spots.end(), spots.begin(), spots.end());
  const std::string_view name = BaseName(module_.binary().path);
  if (points.is_unmarked && !spots.empty()) {
    found.gaps.push_back(
        {gap_kind::kGuessedProbes, spots.size(),
         fmt::format("addresses of {} in {} guessed from its first instruction, as the compiler "
                     "marks no statement there",
                     place.text, name),
         "that instruction may run more or less often than the line; -Og marks more lines"});
  }
  if (points.copies.size() <= spots.size()) return;
  found.gaps.push_back(DuplicatesGap(place, module_, points.copies.size() - spots.size()));
}

FoundPlace PlaceFinder::FindFileLine(const Place& place) {
  SourceFile& file = File(place.pattern.name());
  FoundPlace found;
  AddLine(place, file, place.number, nullptr, found);
  if (const std::vector<uint32_t> lines = file.Lines(); found.spots.empty() && !lines.empty()) {
    found.near_miss = Failure("{} has no code; the nearest lines that have some are {}", place.text,
                              NearestLines(lines, place.number));
  }
  return found;
}

std::map<uint32_t, std::vector<Spot>> PlaceFinder::LinesAround(const CodePoint& point) {
  // Lambdas and local classes can lie within it.
  constexpr int kMostForeignLines = 200;
  std::map<uint32_t, std::vector<Spot>> lines;
  if (!point.has_source()) return lines;
  SourceFile& file = File(SourceFileOf(point.function()));
  int foreign = 0;
  for (const uint32_t line : file.Lines()) {
    if (line < DeclaredLine(point) || foreign == kMostForeignLines) continue;
    SourceFile::Points points;
    std::vector<Spot> spots = SpotsOf(file, line, &point, points);
    foreign = spots.empty() ? foreign + 1 : 0;
    if (!spots.empty()) lines[line] = std::move(spots);
  }
  return lines;
}

Status PlaceFinder::ExplainNoLines(const Place& place, const CodePoint& entry) {
  return Failure("{} has no lines in {}, as {}", place.pattern.name(),
                 BaseName(module_.binary().path), ExplainNoSource(module_.debug(), entry));
}

FoundPlace PlaceFinder::FindFunctionLine(const Place& place,
                                         const std::vector<CodePoint>& entries) {
  FoundPlace found;
  std::set<std::tuple<std::string, uint32_t, std::string_view>> seen;
  for (const CodePoint& entry : entries) {
    if (!entry.has_source() ||
        !seen.emplace(entry.file, entry.line, NameOf(entry.function())).second)
      continue;
    AddLine(place, File(entry.file), entry.line + place.number, &entry, found);
  }
  if (!found.spots.empty()) return found;
  const auto entry = std::ranges::find_if(entries, &CodePoint::has_source);
  if (entry == entries.end()) {
    found.near_miss = ExplainNoLines(place, entries.front());
    return found;
  }
  const auto lines = LinesAround(*entry);
  const auto numbers = std::views::keys(lines);
  found.near_miss = Failure(
      "{} ({}:{}) has no code; the nearest lines that have some are {}, counted from the "
      "function's first",
      place.text, BaseName(entry->file), entry->line + place.number,
      NearestLines({numbers.begin(), numbers.end()}, entry->line + place.number, entry->line));
  return found;
}

Result<FoundPlace> PlaceFinder::FindOffset(const Place& place,
                                           const std::vector<CodePoint>& entries) {
  FoundPlace found;
  for (const CodePoint& entry : entries) {
    if (entry.is_inlined()) continue;
    const uint64_t address = entry.address + place.number;
    const Symbol* symbol = module_.SymbolAt(entry.address);
    if (symbol != nullptr && place.number >= symbol->end - symbol->start) {
      return Failure("{} is past the end of {}, which has {}; write a smaller offset", place.text,
                     module_.Describe(entry.address), Plural(symbol->end - symbol->start, "byte"));
    }
    const std::optional<uint64_t> start =
        Planner::InstructionAt(module_.elf(), entry.address, address);
    if (start != address) {
      return Failure("{} is not the start of an instruction; write {}", place.text,
                     module_.Describe(start.value_or(entry.address)));
    }
    found.spots.push_back({PointAt(
        module_.debug(), address, place.number == 0 ? Viewpoint::kHolder : Viewpoint::kInnermost)});
  }
  if (found.spots.empty()) {
    found.near_miss = Failure("{} is always inlined, and so has no offsets; probe one of its lines",
                              place.pattern.name());
  }
  return found;
}

Result<std::vector<Spot>> PlaceFinder::ExitsOf(uint64_t entry) {
  WEFT_ASSIGN(const std::vector<FunctionExit> exits, exits_(entry));
  std::vector<Spot> spots;
  for (const FunctionExit& exit : exits) {
    // Only the function's own scope is open at every exit.
    CodePoint point = PointAt(module_.debug(), entry, Viewpoint::kHolderAlone);
    point.address = exit.address;
    spots.push_back({std::move(point), exit.is_tail_call ? Moment::kTailCall : Moment::kReturn,
                     exit.is_conditional, entry});
  }
  return spots;
}

Result<FoundPlace> PlaceFinder::FindReturns(const Place& place,
                                            const std::vector<CodePoint>& entries) {
  FoundPlace found;
  const size_t inlined = std::ranges::count_if(entries, &CodePoint::is_inlined);
  std::vector<std::string> without_exits;
  for (const CodePoint& entry : entries) {
    if (entry.is_inlined()) continue;
    Result<std::vector<Spot>> exits = ExitsOf(entry.address);
    if (!exits.ok() && !place.pattern.MayBeExact()) {
      without_exits.push_back(module_.Describe(entry.address));
      continue;
    }
    if (!exits.ok()) {
      return Failure("cannot find where {} returns, as {}; probe its lines instead",
                     module_.Describe(entry.address), Message(exits.status()));
    }
    std::ranges::move(*exits, std::back_inserter(found.spots));
  }
  if (!without_exits.empty()) {
    found.gaps.push_back(
        {gap_kind::kRefusedProbes, without_exits.size(),
         fmt::format("functions of {} in {} whose returns cannot be found, such as {}", place.text,
                     BaseName(module_.binary().path), without_exits.front()),
         "probe their lines instead"});
  }
  if (found.spots.empty()) {
    found.near_miss = Failure(
        "{} {}; probe one of its lines", place.pattern.name(),
        inlined == entries.size() ? "is always inlined, and so has no return" : "never returns");
  } else if (inlined != 0) {
    found.gaps.push_back(
        {gap_kind::kRefusedProbes, inlined,
         fmt::format("places in {} where {} is inlined, and so has no return to probe",
                     BaseName(module_.binary().path), place.pattern.name()),
         "probe the line of its return statement instead"});
  }
  return found;
}

Status ExplainNoPlace(const Place& place, std::span<const std::shared_ptr<const Binary>> binaries) {
  const bool is_file = place.kind == Place::Kind::kFileLine;
  std::vector<std::string> names;
  std::string absence;
  for (const std::shared_ptr<const Binary>& binary : binaries) {
    const bool is_chosen = place.pattern.NamesLibrary() && !place.IsInKernel()
                               ? place.pattern.InLibrary(binary->path)
                               : binary == binaries.front();
    const std::unique_ptr<ProbedModule> module = is_chosen ? ProbedModule::Open(binary) : nullptr;
    if (!module) continue;
    if (const std::string why = module->debug().ExplainAbsence(); !why.empty()) {
      absence = fmt::format(" in {}, as {}", BaseName(binary->path), why);
    }
    std::ranges::move((is_file ? ListSourceNames : ListFunctionNames)(module->debug()),
                      std::back_inserter(names));
    if (is_file) continue;
    for (const Symbol& symbol : module->symbols()) {
      if (!IsPartOfFunction(symbol.name)) names.push_back(Demangle(symbol.name).name);
    }
  }
  constexpr std::string_view kLater = "If its module is loaded or exec'd later, add --pending";
  if (is_file && !absence.empty())
    return Failure("there is no source file {}{}", place.pattern.name(), absence);
  if (is_file) {
    return Failure(
        "no code comes from a source file '{}'{}; check its name, and that it was built with -g. "
        "{}",
        place.pattern.name(), SuggestNearest(BaseName(place.pattern.name()), names), kLater);
  }
  if (NamesFile(place.pattern.name())) {
    return Failure("'{}' names a file but no line; write FILE:LINE", place.text);
  }
  return Failure("no function matches '{}'{}; weft list functions -x FILE shows what there is. {}",
                 place.pattern.text(), place.pattern.SuggestAmong(std::move(names)), kLater);
}

}  // namespace weft
