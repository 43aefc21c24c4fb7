#include "binary/source_lines.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <optional>

namespace weft {
namespace {

// Bounds every walk, as a corrupt file can nest without end or refer in a circle.
constexpr int kMaxDepth = 256;

template <typename Visit>
void ForEachChild(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) continue;
}

uint64_t Number(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, attribute, &value), &number);
  return number;
}

const char* Text(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  return dwarf_formstring(dwarf_attr_integrate(&die, attribute, &value));
}

bool IsNameScope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_module;
}

// Follows an inlined copy back to the DIE that lies in the function's namespace or class.
Dwarf_Die Declaration(Dwarf_Die die) {
  for (int depth = 0; depth < kMaxDepth; ++depth) {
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

// "ns::Class::". A DIE does not know its parent, but DIEs lie in preorder: at each level, the last
// child that starts before the declaration holds it.
std::string Qualifier(Dwarf_Die declaration) {
  std::string qualifier;
  Dwarf_Die scope;
  if (dwarf_diecu(&declaration, &scope, nullptr, nullptr) == nullptr) return qualifier;
  const int language = dwarf_srclang(&scope);
  if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11) return "";
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    std::optional<Dwarf_Die> holder;
    ForEachChild(scope, [&](const Dwarf_Die& child) {
      if (child.addr <= declaration.addr) holder = child;
      return child.addr < declaration.addr;
    });
    if (!holder || holder->addr == declaration.addr) break;
    scope = *holder;
    const int tag = dwarf_tag(&scope);
    if (!IsNameScope(tag) && tag != DW_TAG_subprogram) continue;
    const char* unnamed = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
    const char* name = dwarf_diename(&scope);
    qualifier.append(name != nullptr ? name : unnamed).append("::");
  }
  return qualifier;
}

// The inlined calls around the address, outermost first.
std::vector<Dwarf_Die> InlinedCalls(Dwarf_Die scope, uint64_t address) {
  std::vector<Dwarf_Die> calls;
  bool found = true;
  for (int depth = 0; found && depth < kMaxDepth; ++depth) {
    found = false;
    ForEachChild(scope, [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      found = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
              dwarf_haspc(&child, address) > 0;
      if (found) scope = child;
      if (found && tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      return !found;
    });
  }
  return calls;
}

std::string FullPath(Dwarf_Die unit, const char* file) {
  if (file == nullptr) return "";
  std::filesystem::path path = file;
  // A relative directory, as reproducible builds have, is already part of the file's name.
  const char* directory = Text(unit, DW_AT_comp_dir);
  if (directory != nullptr && *directory == '/') path = directory / path;
  return path.lexically_normal();
}

const char* CallFile(Dwarf_Die unit, Dwarf_Die call) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return nullptr;
  return dwarf_filesrc(files, Number(call, DW_AT_call_file), nullptr, nullptr);
}

}  // namespace

std::unique_ptr<SourceLines> SourceLines::Open(std::unique_ptr<ElfFile> elf) {
  if (!elf) return nullptr;
  auto lines = std::make_unique<SourceLines>();
  lines->dwarf_.reset(dwarf_begin_elf(elf->handle(), DWARF_C_READ, nullptr));
  lines->elf_ = std::move(elf);
  // Not from .debug_aranges, which clang leaves out.
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(lines->dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (die.addr != nullptr) AddRanges(die, lines->units_);
  }
  std::ranges::stable_sort(lines->units_, {}, &DieRange::start);
  return lines->units_.empty() ? nullptr : std::move(lines);
}

void SourceLines::AddRanges(Dwarf_Die die, DieIndex& index) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    // Code that the linker discarded is left at address 0 or 1.
    if (start > 1 && start < end) index.push_back({start, end, die});
  }
}

// NOLINTNEXTLINE(misc-no-recursion): kMaxDepth bounds it.
void SourceLines::AddFunctions(Dwarf_Die scope, int depth, DieIndex& index) {
  Dwarf_Die child;
  if (depth > kMaxDepth || dwarf_child(&scope, &child) != 0) return;
  do {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) AddRanges(child, index);
    // gcc puts a lambda's body inside the function that defines it.
    if (IsNameScope(tag) || tag == DW_TAG_lexical_block ||
        (tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration) == 0)) {
      AddFunctions(child, depth + 1, index);
    }
  } while (dwarf_siblingof(&child, &child) == 0);
}

const SourceLines::DieRange* SourceLines::Find(const DieIndex& index, uint64_t address) {
  const auto after = std::ranges::upper_bound(index, address, {}, &DieRange::start);
  if (after == index.begin()) return nullptr;
  // Of several units that claim one inline function, the linker kept the first one's copy.
  const auto first = std::ranges::lower_bound(index, after[-1].start, {}, &DieRange::start);
  const auto found = std::find_if(first, after, [&](const auto& r) { return address < r.end; });
  return found == after ? nullptr : &*found;
}

const SourceLines::DieIndex& SourceLines::FunctionsOf(Dwarf_Die unit) {
  const auto [entry, added] = functions_.try_emplace(unit.addr);
  if (added) {
    AddFunctions(unit, 0, entry->second);
    std::ranges::stable_sort(entry->second, {}, &DieRange::start);
  }
  return entry->second;
}

const DemangledName& SourceLines::NameOf(Dwarf_Die inlined) {
  Dwarf_Die declaration = Declaration(inlined);
  const auto [entry, added] = names_.try_emplace(declaration.addr);
  if (!added) return entry->second;
  const char* linkage = Text(inlined, DW_AT_linkage_name);
  if (linkage == nullptr) linkage = Text(inlined, DW_AT_MIPS_linkage_name);
  if (linkage != nullptr) entry->second = Demangle(linkage);
  // A linkage name that is not mangled is an alias such as glibc's __GI_free.
  if (const char* name = dwarf_diename(&inlined); name != nullptr && entry->second.symbol.empty()) {
    entry->second.name = Qualifier(declaration) + name;
  }
  if (entry->second.name.empty()) entry->second.name = "[inlined]";
  return entry->second;
}

std::vector<SourcePosition> SourceLines::At(uint64_t address) {
  const DieRange* found = Find(units_, address);
  if (found == nullptr) return {};
  Dwarf_Die unit = found->die;

  SourcePosition position;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
    int number = 0;
    dwarf_lineno(line, &number);
    position = {.file = FullPath(unit, dwarf_linesrc(line, nullptr, nullptr)),
                .line = static_cast<uint32_t>(number)};
  }
  std::vector<SourcePosition> positions;
  if (const DieRange* function = Find(FunctionsOf(unit), address)) {
    const std::vector<Dwarf_Die> calls = InlinedCalls(function->die, address);
    for (size_t i = calls.size(); i-- > 0;) {
      position.inlined = NameOf(calls[i]);
      positions.push_back(std::move(position));
      position = {.file = FullPath(unit, CallFile(unit, calls[i])),
                  .line = static_cast<uint32_t>(Number(calls[i], DW_AT_call_line))};
    }
  }
  if (!positions.empty() || !position.file.empty()) positions.push_back(std::move(position));
  return positions;
}

}  // namespace weft
