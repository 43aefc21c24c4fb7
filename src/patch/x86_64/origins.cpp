#include "patch/x86_64/origins.h"

#include <absl/container/flat_hash_set.h>

namespace weft::patch {

Operation OriginFinder::OperationOf(uint32_t node) {
  const Node& instruction = body_.nodes[node];
  // A compiler that knows the callee keeps values in any register that it leaves alone.
  if (instruction.IsCall() || instruction.flow == Flow::kSystemCall) return {.written = 1U << kRax};
  if (instruction.flow != Flow::kNext || instruction.is_filler) return {};
  const auto [place, is_new] = operations_.try_emplace(node);
  if (is_new) place->second = DecodeOperation(body_.BytesOf(node), instruction.address);
  return place->second;
}

absl::InlinedVector<uint32_t, 4> OriginFinder::Predecessors(uint32_t node, Paths paths) const {
  absl::InlinedVector<uint32_t, 4> found;
  if (body_.nodes[node].is_label && paths == Paths::kAll) {
    found.assign(body_.indirect_jumps.begin(), body_.indirect_jumps.end());
  }
  if (body_.IsFallenInto(node)) found.push_back(node - 1);
  for (uint32_t source = body_.nodes[node].first_source; source != kNoIndex;
       source = body_.nodes[source].next_source) {
    found.push_back(source);
  }
  return found;
}

Origins OriginFinder::Find(uint32_t node, RegisterNumber number, Paths paths) {
  constexpr size_t kMostSteps = 1 << 20;  // for the whole function
  using Question = std::pair<uint32_t, RegisterNumber>;
  Origins origins;
  std::vector<Question> open = {{node, number}};
  absl::flat_hash_set<Question> seen;
  while (!open.empty() && steps_ < kMostSteps) {
    const auto [at, wanted] = open.back();
    open.pop_back();
    if (body_.nodes[at].address == body_.address) origins.arguments |= 1U << wanted;
    for (const uint32_t before : Predecessors(at, paths)) {
      ++steps_;
      if (!seen.emplace(before, wanted).second) continue;
      const Operation operation = OperationOf(before);
      const bool selects = operation.kind == Operation::Kind::kSelect;
      if ((operation.written >> wanted) % 2 == 0) {
        open.emplace_back(before, wanted);
      } else if (operation.kind == Operation::Kind::kCopy || selects) {
        open.emplace_back(before, operation.source);
        if (selects) open.emplace_back(before, wanted);
      } else {
        origins.made.push_back({before, operation});
      }
    }
  }
  origins.complete = open.empty();
  return origins;
}

Origins OriginFinder::FindTarget(uint32_t node, Paths paths) {
  const Operation operation = DecodeOperation(body_.BytesOf(node), body_.nodes[node].address);
  if (operation.kind == Operation::Kind::kCopy) return Find(node, operation.source, paths);
  return {.made = {{node, operation}}};
}

}  // namespace weft::patch
