// Follows a register's value back to the instructions that may have made it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "disasm/operation.h"
#include "patch/x86_64/body.h"

namespace weft::patch {

inline constexpr RegisterNumber kRax = 0;
inline constexpr RegisterNumber kRsp = 4;
inline constexpr RegisterNumber kRdi = 7;

struct Origin {
  uint32_t node = 0;
  Operation operation;  // never a copy: those are followed
};

struct Origins {
  std::vector<Origin> made;
  uint32_t arguments = 0;  // a bit for each register whose value at the entry it may be
  bool complete = true;    // false if the search grew too long
};

class OriginFinder {
 public:
  explicit OriginFinder(const Body& body) : body_(body) {}

  // Of the value that the register has just before the node runs.
  Origins Find(uint32_t node, RegisterNumber number);

  // Of the address that an indirect jump or call goes to.
  Origins FindTarget(uint32_t node);

 private:
  Operation OperationOf(uint32_t node);
  std::vector<uint32_t> Predecessors(uint32_t node) const;

  const Body& body_;
  absl::flat_hash_map<uint32_t, Operation> operations_;
  size_t steps_ = 0;
};

}  // namespace weft::patch
