#include "trace/module_plans.h"

#include <algorithm>

#include "base/files.h"
#include "inject/cpu.h"
#include "symbols/mapped_file.h"
#include "trace/trace_gaps.h"

namespace weft {
namespace {

// These hold syscall(2), and may hold the unwinder's way into the loader.
bool IsCLibrary(std::string_view path) {
  const std::string_view name = BaseName(path);
  return std::ranges::any_of(std::array{"libc.so", "libc-2", "libpthread-2"},
                             [&](const char* start) { return name.starts_with(start); });
}

std::vector<Hook> HooksFor(Planner& planner, const LoaderSymbols& loader) {
  std::vector<Hook> hooks = planner.FindClones();
  for (const uint64_t address : planner.FindSystemCalls(HookedSystemCalls())) {
    hooks.push_back({address, HookKind::kSystemCall});
  }
  if (loader.changed != 0) hooks.push_back({loader.changed, HookKind::kLoaderChanged});
  if (loader.find_object != 0) hooks.push_back({loader.find_object, HookKind::kFindObject});
  return hooks;
}

}  // namespace

ModulePlans::ModulePlans(const TraceOptions& options, std::vector<std::string> debug_directories,
                         Outbox& outbox)
    : debug_directories_(std::move(debug_directories)), outbox_(outbox), chooser_(options) {}

Result<const PlannedModule*> ModulePlans::Plan(int tid, const CodeMapping& mapping, Role role) {
  const std::string path = PathBeforeDeletion(mapping.path);
  const Result<std::shared_ptr<const OpenFile>> file = OpenMappedFile(tid, path, mapping);
  if (!file.ok()) {
    return Failure("its file cannot be read: {}; keep it readable while it is recorded",
                   Message(file.status()));
  }
  const std::lock_guard lock(planning_);
  const std::pair key((*file)->identity(), role);
  if (const auto known = modules_.find(key); known != modules_.end()) return known->second.get();

  const std::unique_ptr<ElfFile> elf = ElfFile::Open(*file);
  if (!elf) return Failure("it is not an ELF file; sample it instead");
  auto module = std::make_unique<PlannedModule>(PlannedModule{
      .binary =
          std::make_shared<const Binary>(Binary{*file, path, debug_directories_, elf->BuildId()}),
      .is_executable = role == Role::kExecutable,
      .layout = ModuleLayout(*elf)});
  try {
    Fill(*module, *elf, role);
  } catch (const std::exception& error) {
    // One odd or enormous module must not end the recording of all the others.
    module->refusal = Failure("planning it failed ({}); use --sample on it", error.what());
    module->plan = nullptr;
    module->first_function = 0;
  }

  const std::lock_guard results(results_);
  if (module->first_function != 0) {
    by_first_function_[module->first_function] = module.get();
  } else if (module->refusal.ok() || !chooser_.Names(path, module->is_executable)) {
    untraced_.emplace(BaseName(path));
  } else if (!module->is_executable) {
    outbox_.Put(UnpatchedModuleGap(path, module->refusal));
  }
  return (modules_[key] = std::move(module)).get();
}

void ModulePlans::Fill(PlannedModule& module, const ElfFile& elf, Role role) {
  const std::string& path = module.binary->path;
  const bool is_system = role == Role::kLoader || IsCLibrary(path) ||
                         (role == Role::kExecutable && !elf.has_interpreter());
  const bool may_choose = module.is_executable || chooser_.MayChoose(*module.binary, elf);
  const bool needs_hooks = is_system || module.is_executable ||
                           Planner::SeemsToMakeSystemCalls(elf, HookedSystemCalls());
  if (!needs_hooks && !may_choose) return;
  Result<std::unique_ptr<Planner>> planner = Planner::Open(module.binary);
  if (!planner.ok()) {
    module.refusal = planner.status();
    if (needs_hooks && !module.is_executable) outbox_.Put(UnhookedModuleGap(path));
    return;
  }
  PatchRequest request = may_choose ? ChooseFunctions(module, **planner) : PatchRequest{};
  if (is_system) module.loader = LoaderSymbols(elf);
  if (needs_hooks || module.first_function != 0) {
    request.hooks = HooksFor(**planner, module.loader);
  }
  if (module.first_function == 0 && request.hooks.empty()) return;

  module.plan = (*planner)->Plan(request);
  for (const Gap& gap : RefusalGaps(path, **planner, *module.plan)) outbox_.Put(gap);
  for (const Hook& hook : module.plan->refused_hooks()) {
    if (hook.kind == HookKind::kLoaderChanged) module.loader.changed = 0;
    if (hook.kind == HookKind::kFindObject) module.loader.find_object = 0;
  }
  if (module.loader.find_object != 0) hooks_unwinder_ = true;
  if (module.plan->stub_size() == 0) module.plan = nullptr;
}

PatchRequest ModulePlans::ChooseFunctions(PlannedModule& module, Planner& planner) {
  Choice choice = chooser_.Choose({module.binary->path, module.is_executable, &planner});
  if (choice.traced.empty()) return {};
  for (const ModuleFunction& function : planner.functions()) {
    module.offsets.push_back(function.offset);
  }
  PatchRequest request;
  const auto function_count = static_cast<uint32_t>(module.offsets.size());
  module.symbols.resize(choice.traced.back() + 1);
  for (const uint32_t index : choice.traced) {
    if (index >= function_count) {
      module.symbols[index] =
          planner.imports()[request.imports.emplace_back(index - function_count)];
      continue;
    }
    const ModuleFunction& function = planner.functions()[request.functions.emplace_back(index)];
    if (!function.symbols.empty()) module.symbols[index] = function.symbols.front();
  }
  module.within = std::move(choice.within);
  module.first_function = next_function_;
  next_function_ += module.symbols.size();
  return request;
}

const PlannedModule* ModulePlans::OwnerOf(uint32_t function) const {
  const std::lock_guard lock(results_);
  const auto after = by_first_function_.upper_bound(function);
  if (after == by_first_function_.begin()) return nullptr;
  const PlannedModule* module = std::prev(after)->second;
  return function - module->first_function < module->symbols.size() ? module : nullptr;
}

bool ModulePlans::IsWithin(uint32_t function) const {
  const PlannedModule* module = OwnerOf(function);
  return module != nullptr &&
         std::ranges::binary_search(module->within, function - module->first_function);
}

bool ModulePlans::IsLibraryCall(uint32_t function) const {
  const PlannedModule* module = OwnerOf(function);
  return module != nullptr && function - module->first_function >= module->offsets.size();
}

Status ModulePlans::CheckPatterns() {
  const std::lock_guard lock(planning_);
  if (chooser_.UnmatchedGaps().empty()) return Ok();
  std::vector<std::unique_ptr<Planner>> planners;
  std::vector<ChoosableModule> modules;
  for (const auto& [key, module] : modules_) {
    planners.push_back(Planner::Open(module->binary).value_or(nullptr));
    modules.push_back({module->binary->path, module->is_executable, planners.back().get()});
  }
  return chooser_.CheckMatched(modules);
}

void ModulePlans::NoteUnmatchedPatterns() {
  const std::lock_guard lock(planning_);
  for (const Gap& gap : chooser_.UnmatchedGaps()) outbox_.Put(gap);
}

void ModulePlans::NoteUntracedModules() {
  const std::lock_guard lock(results_);
  if (!untraced_.empty()) outbox_.Put(UntracedModulesGap(std::exchange(untraced_, {})));
}

}  // namespace weft
