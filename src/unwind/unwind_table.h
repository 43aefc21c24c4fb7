#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "binary/binary.h"
#include "binary/call_frame_info.h"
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
    const auto found = rules_.find(key);
    if (found != rules_.end()) return found->second;
    return rules_.emplace(key, Derive(offset, after_call)).first->second;
  }

  const CfiRow& Row(const Rule& general) const { return rows_[general.cfa_offset]; }

  // Whether `return_offset` follows a direct call to the function that holds `offset`.
  bool IsReturnFrom(uint64_t return_offset, uint64_t offset);

 private:
  Rule Derive(uint64_t offset, bool after_call);
  Rule FromRow(CfiRow row);
  std::optional<uint64_t> FunctionStart(uint64_t address);
  bool IsEntryCode(uint64_t address) const;

  absl::flat_hash_map<uint64_t, Rule> rules_;
  std::vector<CfiRow> rows_;
  std::shared_ptr<const Binary> binary_;
  std::unique_ptr<ElfFile> elf_;
  std::unique_ptr<CallFrameInfo> cfi_;
  std::unique_ptr<SymbolTable> symbols_;
};

}  // namespace weft
