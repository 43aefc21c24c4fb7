// Follows a register's value back to the instructions that may have made it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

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

  // Which paths are followed. Not every label is a true one, as a table's end is not known.
  enum class Paths : uint8_t { kAll, kDirect };

  // Of the value that the register has just before the node runs.
  Origins Find(uint32_t node, RegisterNumber number, Paths paths = Paths::kAll);

  // Of the address that an indirect jump or call goes to.
  Origins FindTarget(uint32_t node, Paths paths = Paths::kAll);

 private:
  Operation OperationOf(uint32_t node);
  absl::InlinedVector<uint32_t, 4> Predecessors(uint32_t node, Paths paths) const;

  const Body& body_;
  absl::flat_hash_map<uint32_t, Operation> operations_;
  size_t steps_ = 0;
};

}  // namespace weft::patch
