#include "trace/open_calls.h"

#include <ranges>

#include "symbols/hidden_code.h"

namespace weft {

void OpenCallFinder::AddModule(const PlacedModule& module, const ModulePatch& patch) {
  if (module.planned == nullptr) return;
  std::shared_ptr<UnwindTable>& table = tables_[module.planned];
  if (!table) table = std::make_shared<UnwindTable>(module.planned->binary);
  const AddressRange extent = module.extent();
  for (const MappedRange& range : map_.ranges()) {
    if (!range.is_code || !extent.Contains(range.start)) continue;
    code_.Assign(range.start, range.end, {.bias = range.start - range.file_offset, .table = table});
  }
  if (patch.plan) patched_.Assign(extent.start, extent.end, {module.bias, patch});
}

void OpenCallFinder::AddImage(AddressRange image) {
  code_.Assign(image.start, image.end,
               CodeOfImage(image.start, memory_.Read(image.start, image.end - image.start)));
}

std::vector<CallEvent> OpenCallFinder::Find(const ThreadSnapshot& thread) const {
  const std::vector<ActiveCall> calls =
      UnwindCalls(code_, ForUnwinding(thread.registers), thread.stack);
  std::vector<CallEvent> entries;
  for (const ActiveCall& call : calls | std::views::reverse) {
    const auto* module = patched_.Find(call.address);
    if (module == nullptr) continue;
    const auto& [bias, patch] = module->value;
    const std::optional<uint32_t> function = patch.plan->OpenFunctionAt(call.address - bias);
    if (!function) continue;
    entries.push_back(
        {.site = CallSite(patch.first_function + *function, CallEdge::kEnter),
         .stack_pointer = static_cast<uint32_t>(call.caller_stack_pointer - sizeof(uint64_t))});
  }
  return entries;
}

}  // namespace weft
