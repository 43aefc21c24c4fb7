#include "debuginfo/name_lookup.h"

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

std::optional<Dwarf_Die> OwnVariable(Dwarf_Die scope, std::string_view name) {
  for (const Dwarf_Die& child : ChildrenOf(scope)) {
    const Dwarf_Die meant = TagOf(child) == DW_TAG_imported_declaration
                                ? LinkedDie(child, DW_AT_import).value_or(child)
                                : child;
    if (IsVariableNamed(meant, name)) return meant;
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

std::optional<Dwarf_Die> InUsedNamespace(Dwarf_Die scope, std::string_view name) {
  for (const Dwarf_Die& child : ChildrenOf(scope)) {
    const auto used =
        TagOf(child) == DW_TAG_imported_module ? LinkedDie(child, DW_AT_import) : std::nullopt;
    if (const auto found = used ? OwnVariable(*used, name) : std::nullopt) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Dwarf_Die> FindStaticMember(const Type& record, std::string_view name,
                                          DebugInfo& debug) {
  return StaticMember(record, name, debug, 0);
}

std::optional<Dwarf_Die> FindNearerVariable(DebugInfo& debug, const CodePoint& point,
                                            std::string_view name) {
  if (!point.has_source() || IsWrittenInC(point.function())) return std::nullopt;
  std::vector<Dwarf_Die> scopes;
  for (const Dwarf_Die& scope : point.scopes | std::views::reverse) {
    scopes.push_back(LinkedDie(scope, DW_AT_abstract_origin).value_or(scope));
  }
  AddScopesAround(point.function(), scopes);
  // It counts as declared further out, where a second of its name would not have compiled.
  std::optional<Dwarf_Die> used;
  for (const Dwarf_Die& scope : scopes) {
    const int tag = TagOf(scope);
    const bool is_class = tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
    const auto found =
        is_class ? FindStaticMember({.kind = Type::Kind::kRecord, .die = scope}, name, debug)
                 : OwnVariable(scope, name);
    const bool is_declared_later = found && !IsNameScope(tag) && scope.addr != scopes.back().addr &&
                                   FileOf(*found, DW_AT_decl_file) == point.file &&
                                   NumberOf(*found, DW_AT_decl_line) > point.line;
    if (found && !is_declared_later) return found;
    if (!used) used = InUsedNamespace(scope, name);
  }
  return used;
}

}  // namespace weft
// NOLINTEND(misc-no-recursion)
