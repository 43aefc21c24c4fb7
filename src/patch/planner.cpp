#include "patch/planner.h"

#include <algorithm>
#include <optional>

#include "patch/cpu.h"
#include "patch/function_list.h"
#include "patch/obstacles.h"
#include "patch/reasons.h"
#include "patch/site.h"

namespace weft::patch {
namespace {

class FilePlanner final : public Planner {
 public:
  FilePlanner(std::shared_ptr<const Binary> binary, std::unique_ptr<ElfFile> elf)
      : binary_(std::move(binary)), elf_(std::move(elf)) {}

  const std::vector<ModuleFunction>& functions() override {
    if (!functions_) functions_ = ListFunctions(layout());
    return *functions_;
  }

  const std::vector<std::string_view>& imports() override {
    if (!imports_) imports_.emplace(*elf_);
    return imports_->symbols();
  }

  std::vector<uint64_t> FindSystemCalls(std::span<const uint32_t> numbers) override {
    return FindSystemCallsIn(code(), numbers);
  }

  std::vector<Hook> FindClones() override { return FindClonesIn(code()); }

  Result<std::vector<FunctionExit>> ExitsOf(uint64_t entry) override {
    const uint32_t head = map().FragmentAt(entry);
    if (head == kNoIndex) return Failure("{}", reason::kNotAnInstruction);
    const Fragment& range = map().fragments()[head];
    if (!range.has_entry()) return Failure("{}", reason::kNoUnwindTables);
    if (range.start != entry || layout().HeadOf(head) != head)
      return Failure("{}", reason::kSharesCode);
    return FindExits(layout(), head);
  }

  std::shared_ptr<const PatchPlan> Plan(const PatchRequest& request) override {
    PlanContents plan{.image = {.machine = elf_->header().e_machine}};
    ModuleWishes wishes;
    AddFunctions(request.functions, wishes, plan);
    AddHooks(request.hooks, wishes, plan);
    std::vector<ValueSite> sites = request.values;
    const std::vector<ValueRequest> values = ChooseValues(sites, plan);
    // This spares a large library the scan of all its code.
    if (wishes.empty() && request.imports.empty() && std::ranges::all_of(values, [&](auto value) {
          return CanStandAlone(*elf_, *value.site);
        })) {
      PlanLoneSites(*elf_, values, plan);
    } else {
      AddValues(values, wishes, plan);
    }
    if (!wishes.empty() || !request.imports.empty()) {
      layout().untouchable() = request.untouchable;
      PlanModule(layout(), std::move(wishes), ChooseImports(request.imports), plan);
    }
    return FinishPlan(std::move(plan));
  }

 private:
  // For searches, which need no symbols. Making the layout may number its fragments anew.
  FragmentMap& code() {
    if (!map_) map_.emplace(*elf_);
    return *map_;
  }

  const FragmentMap& map() { return layout().map(); }

  Layout& layout() {
    if (layout_) return *layout_;
    if (elf_->FindSection(".symtab") == nullptr) debug_ = binary_->OpenDebugFile(*elf_);
    if (!debug_) debug_ = OpenMiniDebugInfo(*elf_);
    const std::vector<Symbol> symbols = ReadCodeSymbols({elf_.get(), debug_.get()});
    if constexpr (kEntriesMayBeginLate) code().TakeInIdleStarts(symbols, MayPrecedeUnwindEntry);
    return layout_.emplace(code(), symbols);
  }

  void AddFunctions(const std::vector<uint32_t>& indexes, ModuleWishes& wishes,
                    PlanContents& plan) {
    for (const uint32_t index : indexes) {
      const uint64_t address = functions().at(index).address;
      const uint32_t head = map().FragmentAt(address);
      const Fragment& range = map().fragments()[head];
      if (range.has_entry() && range.start == address) {
        wishes[head].function = index;
      } else {
        plan.RefuseFunction(index,
                            range.has_entry() ? reason::kSharesCode : reason::kNoUnwindTables);
      }
    }
  }

  void AddHooks(const std::vector<Hook>& hooks, ModuleWishes& wishes, PlanContents& plan) {
    for (const Hook& hook : hooks) {
      const uint32_t fragment = map().FragmentAt(hook.address);
      (fragment == kNoIndex ? plan.refused_hooks : wishes[layout().HeadOf(fragment)].hooks)
          .push_back(hook);
    }
  }

  // Those whose operands can be fetched.
  std::vector<ValueRequest> ChooseValues(std::vector<ValueSite>& sites, PlanContents& plan) {
    std::vector<ValueRequest> values;
    for (uint32_t index = 0; index < sites.size(); ++index) {
      // Such a module has no bias, and can add a register to an address of its own.
      if (elf_->header().e_type == ET_EXEC) {
        for (Operand& operand : sites[index].operands) operand.in_module = false;
      }
      if (const std::string_view reason = CheckValues(sites[index]); reason.empty()) {
        values.push_back({index, &sites[index]});
      } else {
        plan.RefuseValues(index, reason);
      }
    }
    return values;
  }

  void AddValues(const std::vector<ValueRequest>& values, ModuleWishes& wishes,
                 PlanContents& plan) {
    for (const ValueRequest& value : values) {
      const uint32_t fragment = map().FragmentAt(value.site->address);
      if (fragment == kNoIndex) {
        plan.RefuseValues(value.index, reason::kNotAnInstruction);
      } else {
        wishes[layout().HeadOf(fragment)].values.push_back(value);
      }
    }
  }

  ImportRequest ChooseImports(const std::vector<uint32_t>& indexes) {
    if (indexes.empty()) return {};
    std::vector<bool> wanted(imports().size());
    for (const uint32_t index : indexes) wanted.at(index) = true;
    return {&*imports_, std::move(wanted), static_cast<uint32_t>(functions().size())};
  }

  const std::shared_ptr<const Binary> binary_;
  const std::unique_ptr<ElfFile> elf_;
  std::unique_ptr<ElfFile> debug_;
  std::optional<FragmentMap> map_;
  std::optional<Layout> layout_;
  std::optional<std::vector<ModuleFunction>> functions_;
  std::optional<ImportTable> imports_;
};

}  // namespace
}  // namespace weft::patch

namespace weft {

bool Planner::SeemsToMakeSystemCalls(const ElfFile& elf, std::span<const uint32_t> numbers) {
  return std::ranges::any_of(elf.sections(), [&](const ElfSection& section) {
    return (section.header.sh_flags & SHF_EXECINSTR) != 0 &&
           patch::SeemsToMakeSystemCallsIn(ElfFile::Contents(section), numbers);
  });
}

Result<std::unique_ptr<Planner>> Planner::Open(std::shared_ptr<const Binary> binary) {
  std::unique_ptr<ElfFile> elf = binary->OpenElf();
  if (!elf) return Failure("it is not an ELF file; name a compiled program or library");
  WEFT_TRY(patch::CheckPatchable(*elf));
  return std::make_unique<patch::FilePlanner>(std::move(binary), std::move(elf));
}

}  // namespace weft
