#include "debuginfo/name_lookup.h"

#include <algorithm>
#include <ranges>

// NOLINTBEGIN(misc-no-recursion): classes and functions nest, and kDeepestScope bounds each walk.
namespace weft {
namespace {

constexpr int kDeepestScope = 32;

bool IsVariableNamed(Dwarf_Die die, std::string_view name) {
  const int tag = TagOf(die);
  return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter ||
          (tag == DW_TAG_member && HasOwn(die, DW_AT_declaration))) &&
         NameOf(die) == name;
}

std::optional<Dwarf_Die> ChildNamed(Dwarf_Die parent, int tag, std::string_view name) {
  for (const Dwarf_Die& child : ChildrenOf(parent)) {
    if (TagOf(child) == tag && NameOf(child) == name) return child;
  }
  return std::nullopt;
}

bool ComesAfter(Dwarf_Die die, const CodePoint& point) {
  // gcc gives every `using` the last line of its function.
  if (TagOf(die) == DW_TAG_imported_declaration && !point.unit->IsByClang()) return false;
  return NumberOf(die, DW_AT_decl_line) > point.line && FileOf(die, DW_AT_decl_file) == point.file;
}

// With a point, it leaves out what is declared only after that.
std::optional<Dwarf_Die> OwnVariable(Dwarf_Die scope, std::string_view name,
                                     const CodePoint* point = nullptr) {
  for (const Dwarf_Die& child : ChildrenOf(scope)) {
    const int tag = TagOf(child);
    std::optional<Dwarf_Die> meant =
        tag == DW_TAG_imported_declaration ? LinkedDie(child, DW_AT_import) : child;
    if (tag == DW_TAG_enumeration_type && !FlagOf(child, DW_AT_enum_class)) {
      meant = ChildNamed(child, DW_TAG_enumerator, name);
    } else if (meant && !IsVariableNamed(*meant, name)) {
      continue;
    }
    if (meant && (point == nullptr || !ComesAfter(child, *point))) return meant;
  }
  return std::nullopt;
}

std::optional<Dwarf_Die> StaticMember(const Type& declared, std::string_view name, DebugInfo& debug,
                                      int depth) {
  if (declared.kind != Type::Kind::kRecord || depth > kDeepestScope) return std::nullopt;
  const Type record = Complete(declared, debug);
  if (const auto own = OwnVariable(record.die, name)) return own;
  for (const Member& member : MembersOf(record)) {
    if (TagOf(member.die) != DW_TAG_inheritance) continue;
    if (const auto found = StaticMember(TypeOf(member.die), name, debug, depth + 1)) return found;
  }
  return std::nullopt;
}

// Innermost first. A function's own entry may lie apart from the class that declares it.
void AddScopesAround(Dwarf_Die function, std::vector<Dwarf_Die>& scopes) {
  const std::vector<Dwarf_Die> ancestors = AncestorsOf(Declaration(function));
  for (const Dwarf_Die& scope : ancestors | std::views::reverse) {
    if (scopes.size() > kDeepestScope) return;
    scopes.push_back(scope);
    if (TagOf(scope) == DW_TAG_subprogram) return AddScopesAround(scope, scopes);
  }
}

// An unnamed or inline namespace counts as used by the one around it.
void AddUsedNamespaces(Dwarf_Die scope, std::vector<Dwarf_Die>& used, int depth) {
  if (depth > kDeepestScope) return;
  for (const Dwarf_Die& child : ChildrenOf(scope)) {
    std::optional<Dwarf_Die> space;
    if (TagOf(child) == DW_TAG_imported_module) space = LinkedDie(child, DW_AT_import);
    if (TagOf(child) == DW_TAG_namespace &&
        (NameOf(child).empty() || FlagOf(child, DW_AT_export_symbols)))
      space = child;
    if (!space || std::ranges::count(used, space->addr, &Dwarf_Die::addr) != 0) continue;
    used.push_back(*space);
    AddUsedNamespaces(*space, used, depth + 1);
  }
}

// The names of a used namespace count as declared in the nearest that holds it and its user.
std::optional<Dwarf_Die> UsedWithin(Dwarf_Die scope, const std::vector<Dwarf_Die>& used,
                                    std::string_view name) {
  for (const Dwarf_Die& space : used) {
    const std::optional<Dwarf_Die> found = OwnVariable(space, name);
    if (found && (TagOf(scope) == DW_TAG_compile_unit ||
                  std::ranges::count(AncestorsOf(space), scope.addr, &Dwarf_Die::addr) != 0))
      return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Dwarf_Die> FindOwnStatic(const Type& record, std::string_view name) {
  return OwnVariable(record.die, name);
}

std::optional<Dwarf_Die> FindNearerVariable(DebugInfo& debug, const CodePoint& point,
                                            std::string_view name) {
  if (!point.has_source() || IsWrittenInC(point.function())) return std::nullopt;
  std::vector<Dwarf_Die> scopes;
  for (const Dwarf_Die& scope : point.scopes | std::views::reverse) {
    scopes.push_back(LinkedDie(scope, DW_AT_abstract_origin).value_or(scope));
  }
  AddScopesAround(point.function(), scopes);
  std::vector<Dwarf_Die> used;
  for (const Dwarf_Die& scope : scopes) {
    const int tag = TagOf(scope);
    // In a namespace, the line may be that of a definition that a declaration came before.
    const bool is_local = !IsNameScope(tag) && scope.addr != scopes.back().addr;
    std::optional<Dwarf_Die> found =
        tag == DW_TAG_class_type || tag == DW_TAG_structure_type
            ? StaticMember({.kind = Type::Kind::kRecord, .die = scope}, name, debug, 0)
            : OwnVariable(scope, name, is_local ? &point : nullptr);
    if (!found) found = ChildNamed(scope, DW_TAG_template_value_parameter, name);
    AddUsedNamespaces(scope, used, 0);
    if (!found) found = UsedWithin(scope, used, name);
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace weft
// NOLINTEND(misc-no-recursion)
