#include "trace/module_plans.h"

#include <algorithm>

#include "base/files.h"
#include "symbols/mapped_file.h"
#include "trace/trace_gaps.h"

namespace weft {

ModulePlans::ModulePlans(const TraceOptions& options, std::vector<std::string> debug_directories,
                         Outbox& outbox)
    : debug_directories_(std::move(debug_directories)), outbox_(outbox), calls_(options) {}

Result<const PlannedModule*> ModulePlans::Plan(int tid, const CodeMapping& mapping, Role role) {
  const std::string path = PathBeforeDeletion(mapping.path);
  const Result<std::shared_ptr<const OpenFile>> file = OpenMappedFile(tid, path, mapping);
  if (!file.ok()) {
    return Failure("its file cannot be read: {}; keep it readable while it is recorded",
                   Message(file.status()));
  }
  const std::lock_guard lock(planning_);
  const std::pair key((*file)->identity(), role);
  if (const auto known = by_file_.find(key); known != by_file_.end()) {
    return &entries_[known->second].planner->module();
  }
  const std::unique_ptr<ElfFile> elf = ElfFile::Open(*file);
  if (!elf) return Failure("it is not an ELF file; sample it instead");
  auto planner = std::make_unique<ModulePlanner>(
      std::make_shared<const Binary>(Binary{*file, path, debug_directories_, elf->BuildId()}), *elf,
      role, outbox_);
  const PlannedModule* module = &planner->module();
  if (module->loader.find_object != 0) hooks_unwinder_ = true;
  by_file_[key] = by_module_[module] = entries_.size();
  Entry& entry = entries_.emplace_back(Entry{std::move(planner)});
  Assign(entry, Choose(*entry.planner, calls_));
  return module;
}

ModuleChoice ModulePlans::Choose(ModulePlanner& planner, FunctionChooser& calls) {
  const PlannedModule& module = planner.module();
  ModuleChoice choice;
  try {
    if (calls.MayChoose(*module.binary, module.is_executable) && planner.planner() != nullptr) {
      choice.functions =
          calls.Choose({module.binary->path, module.is_executable, planner.planner()});
    }
  } catch (const std::exception& error) {
    outbox_.Put(UnpatchedModuleGap(module.binary->path, PlanningFailed(error)));
  }
  return choice;
}

void ModulePlans::Assign(Entry& entry, ModuleChoice choice) {
  const PlannedModule& module = entry.planner->module();
  const std::string& path = module.binary->path;
  entry.choice = std::move(choice);
  if (entry.first_function == 0 && !entry.choice.functions.empty()) {
    Planner& planner = *entry.planner->planner();
    entry.first_function = numbers_.Reserve(module.binary, planner, module.is_executable,
                                            calls_.Within({path, module.is_executable, &planner}));
  }
  if (entry.first_function != 0 || std::exchange(entry.told_untraced, true)) return;
  if (module.refusal.ok() || !calls_.Names(path, module.is_executable)) {
    const std::lock_guard lock(results_);
    untraced_.emplace(BaseName(path));
  } else if (!module.is_executable) {
    outbox_.Put(UnpatchedModuleGap(path, module.refusal));
  }
}

ModulePatch ModulePlans::PatchOf(const PlannedModule& module) {
  const std::lock_guard lock(planning_);
  Entry& entry = entries_[by_module_.at(&module)];
  const ModuleChoice nothing;
  const ModuleChoice& choice = stopped_ ? nothing : entry.choice;
  ModulePatch patch{PlanOrGiveUp(entry, choice)};
  if (!choice.functions.empty()) patch.first_function = entry.first_function;
  entry.planner->Rest();
  return patch;
}

std::shared_ptr<const PatchPlan> ModulePlans::PlanOrGiveUp(Entry& entry,
                                                           const ModuleChoice& choice) {
  try {
    return entry.planner->PlanFor(choice);
  } catch (const std::exception& error) {
    outbox_.Put(UnpatchedModuleGap(entry.planner->module().binary->path, PlanningFailed(error)));
    return nullptr;
  }
}

Status ModulePlans::CheckPatterns() {
  const std::lock_guard lock(planning_);
  if (calls_.UnmatchedGaps().empty()) return Ok();
  std::vector<ChoosableModule> modules;
  for (const Entry& entry : entries_) {
    const PlannedModule& module = entry.planner->module();
    modules.push_back({module.binary->path, module.is_executable, entry.planner->planner()});
  }
  return calls_.CheckMatched(modules);
}

void ModulePlans::NoteUnmatchedPatterns() {
  const std::lock_guard lock(planning_);
  for (const Gap& gap : calls_.UnmatchedGaps()) outbox_.Put(gap);
}

void ModulePlans::NoteUntracedModules() {
  const std::lock_guard lock(results_);
  if (!untraced_.empty()) outbox_.Put(UntracedModulesGap(std::exchange(untraced_, {})));
}

}  // namespace weft
