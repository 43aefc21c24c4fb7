#pragma once

#include <cstdint>
#include <vector>

#include "binary/die.h"

namespace weft {

// All that is inlined into one function, read once, as a large one has thousands of lines to place.
class InlinedCopies {
 public:
  explicit InlinedCopies(Dwarf_Die function) { AddWithin(function, 0); }

  // Those that are entered at the address, or hold the byte before it; outer ones first. gcc's mark
  // for a statement can lie so, just outside the code of the copy that it belongs to.
  std::vector<Dwarf_Die> Beside(uint64_t address) const;

 private:
  struct Stretch {
    uint64_t first;
    uint64_t last;
    size_t copy;
  };

  void AddWithin(Dwarf_Die scope, int depth);
  void Add(Dwarf_Die copy);

  std::vector<Dwarf_Die> copies_;
  std::vector<Stretch> stretches_;  // in the order of their copies
};

}  // namespace weft
