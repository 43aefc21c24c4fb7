#include "binary/die.h"

#include <algorithm>
#include <filesystem>
#include <set>

namespace weft {
namespace {

// In split DWARF 4, gcc can begin a block's ranges with an empty one, which reads as their end.
bool HoldsDespiteItsRanges(Dwarf_Die block, uint64_t address) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  return HasOwn(block, DW_AT_ranges) && dwarf_ranges(&block, 0, &base, &start, &end) == 0 &&
         std::ranges::any_of(ChildrenOf(block),
                             [&](const Dwarf_Die& child) { return HoldsAddress(child, address); });
}

}  // namespace

std::vector<Dwarf_Die> ChildrenOf(Dwarf_Die parent, int depth) {
  std::vector<Dwarf_Die> children;
  if (depth >= kMaxDieDepth || parent.addr == nullptr) return children;
  ForEachChild(parent, [&](const Dwarf_Die& child) {
    children.push_back(child);
    return true;
  });
  return children;
}

std::vector<Dwarf_Die> ChildrenWithImported(Dwarf_Die parent, int depth) {
  std::vector<Dwarf_Die> children = ChildrenOf(parent, depth);
  std::set<const void*> imported;
  for (size_t i = 0; i < children.size(); ++i) {
    if (TagOf(children[i]) != DW_TAG_imported_unit) continue;
    const std::optional<Dwarf_Die> unit = LinkedDie(children[i], DW_AT_import);
    if (unit && imported.insert(unit->addr).second) {
      std::ranges::copy(ChildrenOf(*unit), std::back_inserter(children));
    }
  }
  return children;
}

std::optional<uint64_t> NumberOf(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, attribute, &value), &number) != 0) {
    return std::nullopt;
  }
  return number;
}

const char* TextOf(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  return dwarf_formstring(dwarf_attr_integrate(&die, attribute, &value));
}

bool FlagOf(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  bool flag = false;
  return dwarf_formflag(dwarf_attr_integrate(&die, attribute, &value), &flag) == 0 && flag;
}

std::optional<Dwarf_Die> LinkedDie(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute link;
  Dwarf_Die linked;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, attribute, &link), &linked) == nullptr) {
    return std::nullopt;
  }
  return linked;
}

std::string_view NameOf(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

bool IsLocationList(Dwarf_Attribute attribute) {
  const unsigned form = dwarf_whatform(&attribute);
  return form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_data4 ||
         form == DW_FORM_data8;
}

bool IsNameScope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_module;
}

Dwarf_Die Declaration(Dwarf_Die die) {
  for (int depth = 0; depth < kMaxDieDepth; ++depth) {
    Dwarf_Attribute link;
    Dwarf_Die next;
    if ((dwarf_attr(&die, DW_AT_abstract_origin, &link) == nullptr &&
         dwarf_attr(&die, DW_AT_specification, &link) == nullptr) ||
        dwarf_formref_die(&link, &next) == nullptr) {
      break;
    }
    die = next;
  }
  return die;
}

// A DIE does not know its parent, but DIEs lie in preorder: at each level, the last child that
// starts before the declaration holds it.
bool IsWrittenInC(Dwarf_Die die) {
  constexpr int kC17 = 0x2c;
  Dwarf_Die unit;
  const int language = dwarf_srclang(dwarf_diecu(&die, &unit, nullptr, nullptr));
  return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
         language == DW_LANG_C11 || language == kC17;
}

std::vector<Dwarf_Die> AncestorsOf(Dwarf_Die declaration) {
  Dwarf_Die scope;
  if (dwarf_diecu(&declaration, &scope, nullptr, nullptr) == nullptr) return {};
  std::vector<Dwarf_Die> ancestors = {scope};
  for (int depth = 0; depth < kMaxDieDepth; ++depth) {
    std::optional<Dwarf_Die> holder;
    ForEachChild(scope, [&](const Dwarf_Die& child) {
      if (child.addr <= declaration.addr) holder = child;
      return child.addr < declaration.addr;
    });
    if (!holder || holder->addr == declaration.addr) break;
    ancestors.push_back(scope = *holder);
  }
  return ancestors;
}

Dwarf_Die EntryWithSourcePlace(Dwarf_Die function) {
  if (NumberOf(function, DW_AT_decl_line) || !NameOf(function).starts_with("operator()"))
    return function;
  const std::vector<Dwarf_Die> ancestors = AncestorsOf(Declaration(function));
  return ancestors.empty() ? function : ancestors.back();
}

std::string Qualifier(Dwarf_Die declaration) {
  std::string qualifier;
  if (IsWrittenInC(declaration)) return qualifier;
  for (Dwarf_Die scope : AncestorsOf(declaration)) {
    const int tag = dwarf_tag(&scope);
    if (!IsNameScope(tag) && tag != DW_TAG_subprogram) continue;
    const char* unnamed = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
    const char* name = dwarf_diename(&scope);
    qualifier.append(name != nullptr ? name : unnamed).append("::");
  }
  return qualifier;
}

DemangledName FunctionNameOf(Dwarf_Die function) {
  DemangledName found;
  const char* linkage = TextOf(function, DW_AT_linkage_name);
  if (linkage == nullptr) linkage = TextOf(function, DW_AT_MIPS_linkage_name);
  if (linkage != nullptr) found = Demangle(linkage);
  // A linkage name that is not mangled is an alias such as glibc's __GI_free.
  if (const std::string_view name = NameOf(function); !name.empty() && found.symbol.empty()) {
    found.name = Qualifier(Declaration(function)).append(name);
  }
  if (found.name.empty()) found.name = "[inlined]";
  return found;
}

std::string FullPath(Dwarf_Die unit, const char* file) {
  if (file == nullptr) return "";
  std::filesystem::path path = file;
  // A relative directory, as reproducible builds have, is already part of the file's name.
  const char* directory = TextOf(unit, DW_AT_comp_dir);
  if (directory != nullptr && *directory == '/') path = directory / path;
  return path.lexically_normal();
}

// The number is of the unit that holds the attribute; a split unit's table is with its skeleton.
std::string FileOf(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, attribute, &value), &number) != 0) return "";
  uint8_t type = 0;
  Dwarf_Die unit;
  if (dwarf_cu_info(value.cu, nullptr, &type, &unit, nullptr, nullptr, nullptr, nullptr) != 0) {
    return "";
  }
  // Asked of a skeleton, libdw would open the file that it names, even if that is a FIFO.
  if (Dwarf_Die skeleton{}; type == DW_UT_split_compile) {
    dwarf_cu_info(value.cu, nullptr, nullptr, nullptr, &skeleton, nullptr, nullptr, nullptr);
    if (skeleton.addr != nullptr) unit = skeleton;
  }
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return "";
  return FullPath(unit, dwarf_filesrc(files, number, nullptr, nullptr));
}

void DieIndex::Add(Dwarf_Die die) {
  ForEachRange(die, [&](uint64_t start, uint64_t end) {
    // Code that the linker discarded is left at address 0 or 1.
    if (start > 1) ranges_.push_back({start, end, die});
  });
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxDieDepth bounds it.
void DieIndex::AddFunctionsIn(Dwarf_Die scope, int depth) {
  Dwarf_Die child;
  if (depth > kMaxDieDepth || dwarf_child(&scope, &child) != 0) return;
  do {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) Add(child);
    // gcc puts a lambda's body inside the function that defines it.
    if (IsNameScope(tag) || tag == DW_TAG_lexical_block ||
        (tag == DW_TAG_subprogram && !HasOwn(child, DW_AT_declaration))) {
      AddFunctionsIn(child, depth + 1);
    }
  } while (dwarf_siblingof(&child, &child) == 0);
}

void DieIndex::Sort() { std::ranges::stable_sort(ranges_, {}, &Range::start); }

std::optional<Dwarf_Die> DieIndex::Find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
  if (after == ranges_.begin()) return std::nullopt;
  // Of several units that claim one inline function, the linker kept the first one's copy.
  const auto first = std::ranges::lower_bound(ranges_, after[-1].start, {}, &Range::start);
  const auto found = std::find_if(first, after, [&](const Range& r) { return address < r.end; });
  return found == after ? std::nullopt : std::optional(found->die);
}

std::vector<Dwarf_Die> ScopesWithin(Dwarf_Die function, uint64_t address) {
  std::vector<Dwarf_Die> scopes;
  for (bool found = true; found && scopes.size() < kMaxDieDepth;) {
    found = false;
    ForEachChild(scopes.empty() ? function : scopes.back(), [&](const Dwarf_Die& child) {
      const int tag = TagOf(child);
      found = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
              (HoldsAddress(child, address) || HoldsDespiteItsRanges(child, address));
      if (found) scopes.push_back(child);
      return !found;
    });
  }
  return scopes;
}

}  // namespace weft
