#include "unwind/unwind_table.h"

#include <dwarf.h>

#include <utility>

#include "base/files.h"
#include "unwind/without_cfi.h"

namespace weft {
namespace {

// How far code with neither symbol nor CFI is taken to reach from a known start. It covers the
// loader's entry code, and glibc's clone, whose CFI ends before the system call.
constexpr uint64_t kShortFunction = 128;
constexpr uint64_t kLandingPadSize = 4;  // endbr64, bti, or the nop that stands for it

// The offset in "saved at CFA + offset", as libdw spells that rule.
std::optional<int16_t> SlotOffset(const DwarfExpression& location) {
  if (location.size() != 2 || location[0].atom != DW_OP_call_frame_cfa ||
      location[1].atom != DW_OP_plus_uconst) {
    return std::nullopt;
  }
  const auto offset = static_cast<int64_t>(location[1].number);
  return std::in_range<int16_t>(offset) ? std::optional(static_cast<int16_t>(offset))
                                        : std::nullopt;
}

bool IsCfaValue(const DwarfExpression& location) {
  return location.empty() || (location.size() == 2 && location[0].atom == DW_OP_call_frame_cfa &&
                              location[1].atom == DW_OP_stack_value);
}

std::optional<Rule> SimpleRule(const CfiRow& row) {
  const Dwarf_Op& cfa = row.cfa.front();
  const auto cfa_offset = static_cast<int64_t>(cfa.number2);
  if (row.signal_frame || row.return_address_register != kReturnAddress || row.cfa.size() != 1 ||
      cfa.atom != DW_OP_bregx || cfa.number >= kRegisterCount ||
      !std::in_range<int32_t>(cfa_offset) || !IsCfaValue(row.registers[kStackPointer].location)) {
    return std::nullopt;
  }
  Rule rule{.kind = Rule::Kind::kSimple,
            .cfa_register = static_cast<uint8_t>(cfa.number),
            .cfa_offset = static_cast<int32_t>(cfa_offset)};
  if (const DwarfExpression& location = row.registers[kReturnAddress].location; !location.empty()) {
    const std::optional<int16_t> offset = SlotOffset(location);
    if (!offset) return std::nullopt;
    rule.return_offset = *offset;
  }
  // "Undefined" counts as unchanged here: libdw reports that for an rbx that no rule mentions.
  for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
    const DwarfExpression& location = row.registers[kCalleeSaved[i]].location;
    if (location.empty()) continue;
    const std::optional<int16_t> offset = SlotOffset(location);
    if (!offset) return std::nullopt;
    rule.saved |= 1U << i;
    rule.saved_offsets[i] = *offset;
  }
  return rule;
}

}  // namespace

const Rule& UnwindTable::Insert(uint64_t key, const Rule& rule) {
  if (++rule_count_ * 4 > rules_.size()) {
    const std::vector<Entry> before = std::exchange(rules_, std::vector<Entry>(rules_.size() * 2));
    for (const Entry& entry : before) {
      if (entry.key != kFree) SlotFor(entry.key) = entry;
    }
  }
  return (SlotFor(key) = {key, rule}).rule;
}

Rule UnwindTable::Derive(uint64_t offset, bool after_call) {
  constexpr Rule kUnreadable{.kind = Rule::Kind::kUnreadable};
  if (!elf_) elf_ = binary_->OpenElf();
  if (!elf_) return kUnreadable;
  if (!cfi_) cfi_ = std::make_unique<CallFrameInfo>(*binary_, *elf_);

  // A call can be its function's last instruction, so a caller's row is the one before.
  const std::optional<uint64_t> inside = elf_->AddressOf(offset - (after_call ? 1 : 0));
  Rule rule;
  if (inside) rule = DeriveAt(*inside, after_call);
  return binary_->IsUnchanged(*elf_) ? rule : kUnreadable;
}

Rule UnwindTable::DeriveAt(uint64_t inside, bool after_call) {
  const uint64_t address = inside + (after_call ? 1 : 0);
  if constexpr (kHasLinkRegister) {
    if (auto signal_row = SignalReturnRow(*elf_, address)) return FromRow(*std::move(signal_row));
  }
  std::optional<CfiRow> row = cfi_->RowAt(inside, kRegisterCount);
  if (after_call && !(row && row->signal_frame) && !MayFollowCall(*elf_, address) &&
      StartsFunction(address)) {
    return {.kind = Rule::Kind::kPlantedRoot};
  }
  if (!row) {
    if (IsEntryCode(inside)) return {.kind = Rule::Kind::kRoot};
    return RuleWithoutCfi(*elf_, address, after_call, FunctionStart(inside));
  }
  if (!after_call && address == elf_->header().e_entry && IsRootAfterLandingPad(address))
    return {.kind = Rule::Kind::kRoot};
  const Rule rule = FromRow(*std::move(row));
  if constexpr (kHasLinkRegister) {
    if (const std::optional<Rule> stated = RuleOfResolver(rule, inside))
      return MendResolverRule(*stated, *elf_, address, after_call);
    if (!after_call && rule.kind == Rule::Kind::kSimple && CfiMayLag(*elf_, address)) {
      if (const auto entry = EntryByCfi(address))
        return MendLaggingRule(rule, *elf_, *entry, address);
    }
  }
  return rule;
}

// glibc's _start says that it has no caller only after its first instruction.
bool UnwindTable::IsRootAfterLandingPad(uint64_t address) {
  const std::optional<CfiRow> row = cfi_->RowAt(address + kLandingPadSize, kRegisterCount);
  return row && row->registers[row->return_address_register].undefined;
}

// At its first instruction, which is a landing pad, only the next row gives it away.
std::optional<Rule> UnwindTable::RuleOfResolver(const Rule& stated, uint64_t address) {
  if (stated.kind != Rule::Kind::kSimple) return std::nullopt;
  if (stated.return_offset > 0) return stated;
  if (stated.cfa_offset != 0 || stated.return_offset != 0) return std::nullopt;
  const std::optional<CfiRow> row = cfi_->RowAt(address + kLandingPadSize, kRegisterCount);
  const std::optional<Rule> next = row ? SimpleRule(*row) : std::nullopt;
  return next && next->return_offset > 0 && next->cfa_offset == 0 ? next : std::nullopt;
}

const FunctionRange* UnwindTable::RangeBefore(uint64_t address) {
  if (!ranges_) ranges_ = ReadFunctionRanges(*elf_);
  return RangeAtOrBefore(*ranges_, address);
}

// Nothing for a part that was split off a function, and starts within its frame.
std::optional<uint64_t> UnwindTable::EntryByCfi(uint64_t address) {
  const FunctionRange* range = RangeBefore(address);
  const std::optional<uint64_t> start =
      range != nullptr && address < range->end ? range->start : FunctionStart(address);
  const std::optional<CfiRow> row = start ? cfi_->RowAt(*start, kRegisterCount) : std::nullopt;
  const std::optional<Rule> rule = row ? SimpleRule(*row) : std::nullopt;
  if (!rule || rule->cfa_register != kStackPointer) return std::nullopt;
  if constexpr (kHasLinkRegister) {
    if (rule->return_offset == 0 && rule->cfa_offset == RoomTakenNext(*elf_, *start)) return start;
  }
  return rule->cfa_offset == kEntryRule.cfa_offset ? start : std::nullopt;
}

bool UnwindTable::StartsFunction(uint64_t address) {
  const FunctionRange* range = RangeBefore(address);
  return (range != nullptr && range->start == address) || FunctionStart(address) == address;
}

Rule UnwindTable::FromRow(CfiRow row) {
  if (row.registers[row.return_address_register].undefined) return {.kind = Rule::Kind::kRoot};
  if (const std::optional<Rule> simple = SimpleRule(row)) return *simple;
  const Rule rule{.kind = row.signal_frame ? Rule::Kind::kSignalFrame : Rule::Kind::kGeneral,
                  .cfa_offset = static_cast<int32_t>(rows_.size())};
  rows_.push_back(std::move(row));
  return rule;
}

std::optional<uint64_t> UnwindTable::FunctionStart(uint64_t address) {
  if (!symbols_) symbols_ = std::make_unique<SymbolTable>(SymbolTable({elf_.get()}));
  const Symbol* symbol = symbols_->Find(address);
  return symbol != nullptr ? std::optional(symbol->start) : std::nullopt;
}

// The first code of a process has no caller, but the loader's has no CFI to say so.
bool UnwindTable::IsEntryCode(uint64_t address) const {
  const bool can_be_run = elf_->header().e_type == ET_EXEC || elf_->has_interpreter() ||
                          BaseName(binary_->path).starts_with("ld-");
  const uint64_t entry = elf_->header().e_entry;
  return can_be_run && address - entry < kShortFunction && !cfi_->RowAt(entry, kRegisterCount);
}

bool UnwindTable::CallsOwnFunction(uint64_t return_offset) {
  if (!elf_) elf_ = binary_->OpenElf();
  if (!elf_) return false;
  const auto target = DirectCallTarget(*elf_, elf_->AddressOf(return_offset).value_or(0));
  const ElfSection* section = target ? elf_->CodeSectionAt(*target) : nullptr;
  return section != nullptr && !section->IsPlt();
}

bool UnwindTable::FollowsCall(uint64_t return_offset) {
  if (!elf_) elf_ = binary_->OpenElf();
  return elf_ && MayFollowCall(*elf_, elf_->AddressOf(return_offset).value_or(0));
}

bool UnwindTable::StartsThread(uint64_t offset) {
  if (!elf_) elf_ = binary_->OpenElf();
  return elf_ && FollowsClone(*elf_, elf_->AddressOf(offset).value_or(0));
}

bool UnwindTable::HasFrameRecord(uint64_t return_offset) {
  const auto [known, is_new] = has_frame_record_.try_emplace(return_offset, false);
  if constexpr (kHasLinkRegister) {
    if (!is_new || !cfi_) return known->second;
    const uint64_t inside = elf_->AddressOf(return_offset - 1).value_or(0);
    const std::optional<uint64_t> entry = EntryByCfi(inside);
    known->second = entry && HasFrameRecordAt(*elf_, *entry, inside + 1);
  }
  return known->second;
}

bool UnwindTable::IsReturnFrom(uint64_t return_offset, uint64_t offset) {
  if (!elf_) return false;
  const std::optional<uint64_t> address = elf_->AddressOf(offset);
  const std::optional<uint64_t> target =
      DirectCallTarget(*elf_, elf_->AddressOf(return_offset).value_or(0));
  if (!address || !target) return false;
  const std::optional<uint64_t> start = FunctionStart(*address);
  return start ? *start == *target : *address - *target < kShortFunction;
}

}  // namespace weft
