// Plans each module once, however many processes load it, and numbers its functions.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "binary/binary.h"
#include "patch/patch_plan.h"
#include "process/procfs.h"
#include "trace/function_chooser.h"
#include "trace/module_layout.h"
#include "trace/outbox.h"

namespace weft {

struct PlannedModule {
  std::shared_ptr<const Binary> binary;
  bool is_executable = false;
  ModuleLayout layout;
  LoaderSymbols loader;                   // only those that are hooked
  Status refusal;                         // of the whole module
  std::shared_ptr<const PatchPlan> plan;  // null if nothing is to change

  // These are by a function's number less the first. The imports follow the functions.
  uint32_t first_function = 0;
  std::vector<uint64_t> offsets;     // of the functions alone
  std::vector<std::string> symbols;  // empty for those that have none, or are not traced
  std::vector<uint32_t> within;
};

// For any thread. What it cannot patch goes to the outbox as gaps.
class ModulePlans {
 public:
  ModulePlans(const TraceOptions& options, std::vector<std::string> debug_directories,
              Outbox& outbox);

  enum class Role : uint8_t { kExecutable, kLoader, kLibrary };

  // The result lives as long as this object.
  Result<const PlannedModule*> Plan(int tid, const CodeMapping& mapping, Role role);

  // Null for a number that no function has.
  const PlannedModule* OwnerOf(uint32_t function) const;
  bool IsWithin(uint32_t function) const;
  bool IsLibraryCall(uint32_t function) const;

  // Whether any module so far lets unwinders be told of the stubs.
  bool HooksUnwinder() const { return hooks_unwinder_; }

  // Whether each pattern matches in the modules so far, or may yet.
  Status CheckPatterns();
  void NoteUnmatchedPatterns();

  // Those that were loaded since the last call.
  void NoteUntracedModules();

 private:
  void Fill(PlannedModule& module, const ElfFile& elf, Role role);
  PatchRequest ChooseFunctions(PlannedModule& module, Planner& planner);

  std::vector<std::string> debug_directories_;
  Outbox& outbox_;
  std::atomic<bool> hooks_unwinder_ = false;

  std::mutex planning_;  // guards these, and comes before the other
  FunctionChooser chooser_;
  std::map<std::pair<OpenFile::Identity, Role>, std::unique_ptr<PlannedModule>> modules_;
  uint32_t next_function_ = 1;

  mutable std::mutex results_;  // never held for long
  std::map<uint32_t, const PlannedModule*> by_first_function_;
  std::set<std::string> untraced_;
};

}  // namespace weft
