// Small steps through DWARF's tree of entries.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/demangle.h"

namespace weft {

// Bounds every walk, as a corrupt file can nest without end or refer in a circle.
inline constexpr int kMaxDieDepth = 256;

// Until `visit` returns false.
template <typename Visit>
void ForEachChild(Dwarf_Die parent, Visit visit) {  // NOLINT(misc-no-recursion)
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) continue;
}

// The start and end of each stretch of its code.
template <typename Visit>
void ForEachRange(Dwarf_Die die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    if (start < end) visit(start, end);
  }
}

// None once a walk has gone too deep.
std::vector<Dwarf_Die> ChildrenOf(Dwarf_Die parent, int depth = 0);

// Also those of the partial units that it imports, into which dwz moves entries.
std::vector<Dwarf_Die> ChildrenWithImported(Dwarf_Die parent, int depth = 0);

inline int TagOf(Dwarf_Die die) { return dwarf_tag(&die); }
inline bool HasOwn(Dwarf_Die die, unsigned attribute) {
  return dwarf_hasattr(&die, attribute) != 0;
}
inline bool HoldsAddress(Dwarf_Die die, uint64_t address) { return dwarf_haspc(&die, address) > 0; }

// These also look in the entries that `die` is a copy or the definition of.
std::optional<uint64_t> NumberOf(Dwarf_Die die, unsigned attribute);
const char* TextOf(Dwarf_Die die, unsigned attribute);
bool FlagOf(Dwarf_Die die, unsigned attribute);
std::optional<Dwarf_Die> LinkedDie(Dwarf_Die die, unsigned attribute);

// Empty if it has none.
std::string_view NameOf(Dwarf_Die die);

// Whether it gives different places for different addresses.
bool IsLocationList(Dwarf_Attribute attribute);

bool IsNameScope(int tag);

// Follows an inlined copy back to the DIE that lies in the function's namespace or class.
Dwarf_Die Declaration(Dwarf_Die die);

bool IsWrittenInC(Dwarf_Die die);

// From its unit down to its parent.
std::vector<Dwarf_Die> AncestorsOf(Dwarf_Die declaration);

// The function itself, but for gcc's lambdas, of which only the class says where it is written.
Dwarf_Die EntryWithSourcePlace(Dwarf_Die function);

// "ns::Class::".
std::string Qualifier(Dwarf_Die declaration);

// Of a function or an inlined copy.
DemangledName FunctionNameOf(Dwarf_Die function);

// `file` is from the unit's line table, and may be null.
std::string FullPath(Dwarf_Die unit, const char* file);

// The path that an attribute such as DW_AT_decl_file stands for; empty if there is none.
std::string FileOf(Dwarf_Die die, unsigned attribute);

// Finds entries by the addresses of their code.
class DieIndex {
 public:
  void Add(Dwarf_Die die);
  void AddFunctionsIn(Dwarf_Die scope, int depth = 0);

  // After the last Add.
  void Sort();

  bool empty() const { return ranges_.empty(); }
  std::optional<Dwarf_Die> Find(uint64_t address) const;

  // Once for each of their ranges.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Range& range : ranges_) visit(range.die, range.start, range.end);
  }

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
  };

  std::vector<Range> ranges_;
};

// The blocks and inlined calls around the address, outermost first.
std::vector<Dwarf_Die> ScopesWithin(Dwarf_Die function, uint64_t address);

}  // namespace weft
