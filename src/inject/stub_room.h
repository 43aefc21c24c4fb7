// Where in an address space a module's stubs can go. It does no I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "process/memory_map.h"

namespace weft {

struct AddressRange {
  bool Contains(uint64_t address) const { return address - start < end - start; }

  uint64_t start = 0;
  uint64_t end = 0;
};

bool StubsReach(AddressRange module, AddressRange stubs);

class StubRoom {
 public:
  explicit StubRoom(const MemoryMap& map);

  // Just below the module if there is room. Else far above it, out of the way of the heap.
  std::optional<uint64_t> Find(AddressRange module, uint64_t size) const;
  void Occupy(AddressRange range);

 private:
  std::vector<AddressRange> taken_;  // sorted
};

}  // namespace weft
