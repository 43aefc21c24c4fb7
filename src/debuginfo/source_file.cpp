#include "debuginfo/source_file.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "base/files.h"

namespace weft {
namespace {

bool PathEndsWith(std::string_view path, std::string_view ending) {
  if (!path.ends_with(ending)) return false;
  return path.size() == ending.size() || path[path.size() - ending.size() - 1] == '/';
}

// gdb knows only the blocks that declare something.
bool DeclaresAnything(Dwarf_Die block) {
  const auto declares = [](Dwarf_Die scope) {
    return std::ranges::any_of(ChildrenOf(scope), [](const Dwarf_Die& child) {
      const int tag = TagOf(child);
      return tag == DW_TAG_variable || tag == DW_TAG_formal_parameter || tag == DW_TAG_label ||
             tag == DW_TAG_typedef || tag == DW_TAG_imported_module || IsNameScope(tag);
    });
  };
  const std::optional<Dwarf_Die> origin = LinkedDie(block, DW_AT_abstract_origin);
  return declares(block) || (origin && declares(*origin));
}

const void* InnermostBlock(Dwarf_Die holder, const std::vector<Dwarf_Die>& scopes) {
  for (const Dwarf_Die& scope : scopes | std::views::reverse) {
    if (TagOf(scope) == DW_TAG_inlined_subroutine || DeclaresAnything(scope)) return scope.addr;
  }
  return holder.addr;
}

// A function that is called from further down its own file has ended by that call.
bool MayHoldLine(Dwarf_Die function, const std::string& path, uint32_t line) {
  const uint32_t first = FirstLineOf(function);
  if (first > line || SourceFileOf(function) != path) return false;
  const uint64_t call = NumberOf(function, DW_AT_call_line).value_or(0);
  return call <= first || call > line || FileOf(function, DW_AT_call_file) != path;
}

// The lines after such a function are still those of the one around it.
bool IsLocal(Dwarf_Die function) {
  return HasOwn(function, DW_AT_specification) &&
         std::ranges::count(AncestorsOf(Declaration(function)), DW_TAG_subprogram, TagOf) != 0;
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxDieDepth bounds it.
void AddDefinitions(Dwarf_Die scope, const std::string& path, int depth,
                    std::map<uint32_t, Dwarf_Die>& definitions) {
  for (const Dwarf_Die& child : ChildrenWithImported(scope, depth)) {
    if (TagOf(child) == DW_TAG_namespace) AddDefinitions(child, path, depth + 1, definitions);
    if (TagOf(child) == DW_TAG_subprogram && HasOwn(child, DW_AT_inline) &&
        !FlagOf(child, DW_AT_artificial) && !NameOf(child).starts_with("operator()") &&
        FileOf(child, DW_AT_decl_file) == path && !IsLocal(child)) {
      definitions.emplace(FirstLineOf(child), child);
    }
  }
}

// With optimisation, gcc marks a row as a statement only where one begins, and marks each copy.
bool MarksEachStatement(Unit& unit) {
  return !unit.IsByClang() && !std::ranges::all_of(unit.rows(), &LineRow::is_statement);
}

void AddUnlessLast(const CodePoint& point, std::vector<CodePoint>& list) {
  if (list.empty() || list.back().address != point.address) list.push_back(point);
}

}  // namespace

SourceFile::SourceFile(DebugInfo& debug, std::string_view path) : debug_(debug) {
  std::string wanted = std::filesystem::path(path).lexically_normal();
  while (wanted.starts_with("../")) wanted.erase(0, 3);
  for (Unit* unit : debug.UnitsWithFile(BaseName(wanted))) {
    std::vector<bool> is_wanted;
    for (const std::string& file : unit->files()) {
      is_wanted.push_back(PathEndsWith(file, wanted));
      if (is_wanted.back()) paths_.insert(file);
    }
    if (std::ranges::count(is_wanted, true) == 0) continue;
    for (const LineRow& row : unit->rows()) {
      if (row.line != 0 && is_wanted[row.file] && debug.UnitAt(row.address) == unit) {
        statements_[row.line].push_back({unit, row});
      }
    }
  }
}

std::vector<uint32_t> SourceFile::Lines() const {
  const auto lines = std::views::keys(statements_);
  return {lines.begin(), lines.end()};
}

SourceFile::Points SourceFile::PointsOf(uint32_t line) {
  Points points;
  const auto found = statements_.find(line);
  if (found == statements_.end()) return points;
  uint32_t first_column = UINT32_MAX;
  for (const Statement& statement : found->second) {
    if (statement.row.is_statement) first_column = std::min(first_column, statement.row.column);
  }
  points.is_unmarked = first_column == UINT32_MAX;
  std::set<const void*> blocks;
  for (const Statement& statement : found->second) {
    const auto& [unit, row] = statement;
    if (!row.is_statement && !points.is_unmarked) continue;
    const std::optional<Dwarf_Die> holder = unit->functions().Find(row.address);
    const std::vector<Dwarf_Die> scopes =
        holder ? ScopesWithin(*holder, row.address) : std::vector<Dwarf_Die>{};
    const bool is_first =
        !row.repeats_line &&
        blocks.insert(holder ? InnermostBlock(*holder, scopes) : unit->die().addr).second;
    const bool is_copy =
        row.is_statement && MarksEachStatement(*unit) ? row.column == first_column : is_first;
    if (!is_first && !is_copy) continue;
    const CodePoint point =
        holder ? PointOf(statement, *holder, scopes)
               : CodePoint{row.address, unit, {}, {}, unit->files()[row.file], line};
    if (is_first) AddUnlessLast(point, points.firsts);
    if (is_copy) AddUnlessLast(point, points.copies);
  }
  return points;
}

// Several functions are open at an address, and a name must be looked up in that of the line.
CodePoint SourceFile::PointOf(const Statement& statement, Dwarf_Die holder,
                              const std::vector<Dwarf_Die>& scopes) {
  const auto& [unit, row] = statement;
  CodePoint point{row.address, unit, holder, {}, unit->files()[row.file], row.line};
  std::vector<std::vector<Dwarf_Die>> frames(1);
  frames.back().push_back(holder);
  for (const Dwarf_Die& scope : scopes) {
    if (TagOf(scope) == DW_TAG_inlined_subroutine) frames.emplace_back();
    frames.back().push_back(scope);
  }
  uint32_t first_line = 0;
  point.scopes = frames.back();  // as for a file that is included within a function
  for (const std::vector<Dwarf_Die>& frame : frames) {
    if (FirstLineOf(frame.front()) < first_line ||
        !MayHoldLine(frame.front(), point.file, row.line))
      continue;
    first_line = FirstLineOf(frame.front());
    point.scopes = frame;
  }
  std::vector<Dwarf_Die> copies =
      copies_.try_emplace(holder.addr, holder).first->second.Beside(row.address);
  // Nothing says where a lambda ends, so a line counts as its own if it has code of that line.
  for (const Dwarf_Die& copy : copies) {
    if (FirstLineOf(copy) > first_line && NameOf(copy).starts_with("operator()") &&
        MayHoldLine(copy, point.file, row.line) && HasCodeOfLine(copy, row.line)) {
      first_line = FirstLineOf(copy);
      point.scopes.assign(1, copy);
    }
  }
  const Definitions& definitions = DefinitionsIn(*unit, point.file);
  const auto after = definitions.upper_bound(row.line);
  if (after == definitions.begin() || std::prev(after)->first <= first_line) return point;

  const Dwarf_Die owner = std::prev(after)->second;
  std::erase_if(copies,
                [&](Dwarf_Die copy) { return Declaration(copy).addr != Declaration(owner).addr; });
  // The definition itself knows the names, and has no place for any.
  point.scopes.assign(1, copies.size() == 1 ? copies.front() : owner);
  return point;
}

bool SourceFile::HasCodeOfLine(Dwarf_Die copy, uint32_t line) const {
  return std::ranges::any_of(statements_.at(line), [&](const Statement& statement) {
    return !statement.row.is_statement && HoldsAddress(copy, statement.row.address);
  });
}

const SourceFile::Definitions& SourceFile::DefinitionsIn(Unit& unit, const std::string& path) {
  const auto [entry, added] = definitions_.try_emplace({&unit, path});
  if (added) AddDefinitions(unit.root(), path, 0, entry->second);
  return entry->second;
}

std::vector<std::string> ListSourceNames(DebugInfo& debug) {
  std::set<std::string> names;
  for (Unit& unit : debug.units()) names.emplace(BaseName(NameOf(unit.root())));
  return {names.begin(), names.end()};
}

}  // namespace weft
