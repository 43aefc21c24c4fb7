#include "inject/module_table.h"

#include <algorithm>

namespace weft {

ModuleTable::ModuleTable(const ProcessMemory& memory, RuntimePlace runtime)
    : memory_(memory), runtime_(runtime) {
  const uint64_t count =
      memory.ReadValue<uint64_t>(runtime.State(offsetof(PrivateState, module_count))).value_or(0);
  entries_.resize(std::min<uint64_t>(count, kMostModules));
  const size_t size = entries_.size() * sizeof(ModuleEntry);
  memory.Read(AddressOf(0), size).copy(reinterpret_cast<char*>(entries_.data()), size);
}

uint64_t ModuleTable::AddressOf(size_t index) const {
  return runtime_.State(offsetof(PrivateState, modules) + (index * sizeof(ModuleEntry)));
}

bool ModuleTable::Lists(uint64_t key) const {
  return std::ranges::find(entries_, key, &ModuleEntry::key) != entries_.end();
}

// Other threads read the table as they unwind, so an entry gets its size only once it is whole.
Status ModuleTable::Add(const ModuleEntry& entry) {
  const auto is_free = [](const ModuleEntry& e) { return e.key == 0 && e.stub_size == 0; };
  const size_t index = std::ranges::find_if(entries_, is_free) - entries_.begin();
  if (index == kMostModules) {
    return Failure("the process has over {} modules; trace one that loads fewer", kMostModules);
  }
  entries_.resize(std::max(entries_.size(), index + 1));
  entries_[index] = entry;
  entries_[index].stub_size = 0;
  WEFT_TRY(memory_.WriteValue(AddressOf(index), entries_[index]));
  entries_[index] = entry;
  WEFT_TRY(
      memory_.WriteValue(AddressOf(index) + offsetof(ModuleEntry, stub_size), entry.stub_size));
  return memory_.WriteValue(runtime_.State(offsetof(PrivateState, module_count)),
                            uint64_t{entries_.size()});
}

Status ModuleTable::Retire(size_t index) {
  entries_[index].key = 0;
  return memory_.WriteValue(AddressOf(index) + offsetof(ModuleEntry, key), uint64_t{0});
}

}  // namespace weft
