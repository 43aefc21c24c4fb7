#include "trace/function_numbers.h"

#include <algorithm>

namespace weft {

uint32_t FunctionNumbers::Reserve(std::shared_ptr<const Binary> binary, Planner& planner,
                                  bool with_imports, std::vector<uint32_t> within) {
  NumberedModule module{.binary = std::move(binary), .within = std::move(within)};
  for (const ModuleFunction& function : planner.functions()) {
    module.offsets.push_back(function.offset);
    module.symbols.emplace_back(function.symbols.empty() ? "" : function.symbols.front());
  }
  if (with_imports) {
    for (const std::string_view symbol : planner.imports()) module.symbols.emplace_back(symbol);
  }
  const std::lock_guard lock(mutex_);
  const uint32_t first = next_function_;
  module.first_function = first;
  next_function_ += module.symbols.size();
  by_first_function_.emplace(first, std::move(module));
  return first;
}

const NumberedModule* FunctionNumbers::OwnerOf(uint32_t function) const {
  const std::lock_guard lock(mutex_);
  const auto after = by_first_function_.upper_bound(function);
  if (after == by_first_function_.begin()) return nullptr;
  const NumberedModule& module = std::prev(after)->second;
  return function - module.first_function < module.symbols.size() ? &module : nullptr;
}

bool FunctionNumbers::IsWithin(uint32_t function) const {
  const NumberedModule* module = OwnerOf(function);
  return module != nullptr &&
         std::ranges::binary_search(module->within, function - module->first_function);
}

bool FunctionNumbers::IsLibraryCall(uint32_t function) const {
  const NumberedModule* module = OwnerOf(function);
  return module != nullptr && function - module->first_function >= module->offsets.size();
}

}  // namespace weft
