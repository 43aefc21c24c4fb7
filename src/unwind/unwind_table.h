#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "binary/binary.h"
#include "binary/call_frame_info.h"
#include "binary/function_ranges.h"
#include "binary/symbol_table.h"
#include "unwind/rule.h"

namespace weft {

// One module's rules by file offset, each worked out from its CFI once. One thread uses it.
class UnwindTable {
 public:
  explicit UnwindTable(std::shared_ptr<const Binary> binary) : binary_(std::move(binary)) {}

  // `after_call` says that `offset` is a return address, and not an interrupted instruction.
  // The reference is valid until the next call.
  const Rule& RuleAt(uint64_t offset, bool after_call) {
    const uint64_t key = (offset << 1) | (after_call ? 1 : 0);
    const Entry& entry = SlotFor(key);
    return entry.key == key ? entry.rule : Insert(key, Derive(offset, after_call));
  }

  const CfiRow& Row(const Rule& general) const { return rows_[general.cfa_offset]; }

  // Whether `return_offset` follows a direct call to the function that holds `offset`.
  bool IsReturnFrom(uint64_t return_offset, uint64_t offset);

  // Whether `return_offset` follows a direct call to a function of this module.
  bool CallsOwnFunction(uint64_t return_offset);

  // Whether it follows a call of any kind.
  bool FollowsCall(uint64_t return_offset);

  // Whether the instruction before it starts a thread. Ask MayBeNewThread first.
  bool StartsThread(uint64_t offset);

  // Whether the function that made that call had pointed the frame pointer at its own record.
  bool HasFrameRecord(uint64_t return_offset);

 private:
  static constexpr uint64_t kFree = UINT64_MAX;

  struct Entry {
    uint64_t key = kFree;
    Rule rule;
  };

  // Each step of a walk waits for this load, so the table is open-addressed with the rule beside
  // its key: a general hash map takes two loads in a row.
  Entry& SlotFor(uint64_t key) {
    const size_t mask = rules_.size() - 1;
    size_t slot = ((key * 0x9e3779b97f4a7c15) >> 32) & mask;
    while (rules_[slot].key != key && rules_[slot].key != kFree) slot = (slot + 1) & mask;
    return rules_[slot];
  }

  const Rule& Insert(uint64_t key, const Rule& rule);
  Rule Derive(uint64_t offset, bool after_call);
  Rule DeriveAt(uint64_t inside, bool after_call);
  std::optional<Rule> RuleOfResolver(const Rule& stated, uint64_t address);
  Rule FromRow(CfiRow row);
  bool StartsFunction(uint64_t address);
  const FunctionRange* RangeBefore(uint64_t address);
  std::optional<uint64_t> EntryByCfi(uint64_t address);
  std::optional<uint64_t> FunctionStart(uint64_t address);
  bool IsRootAfterLandingPad(uint64_t address);
  bool IsEntryCode(uint64_t address) const;

  std::vector<Entry> rules_ = std::vector<Entry>(16);  // a power of two, at most a quarter full
  size_t rule_count_ = 0;
  std::vector<CfiRow> rows_;
  absl::flat_hash_map<uint64_t, bool> has_frame_record_;  // by return offset
  std::shared_ptr<const Binary> binary_;
  std::unique_ptr<ElfFile> elf_;
  std::unique_ptr<CallFrameInfo> cfi_;
  std::unique_ptr<SymbolTable> symbols_;
  std::optional<std::vector<FunctionRange>> ranges_;
};

}  // namespace weft
