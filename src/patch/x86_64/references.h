// How the fragments of a module refer to each other.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "disasm/instruction.h"
#include "patch/fragment_map.h"

namespace weft::patch {

struct Reference {
  enum class Kind : uint8_t { kJump, kCall, kAddress };

  uint64_t target = 0;
  uint64_t source_end = 0;  // of the instruction
  uint32_t source_fragment = 0;
  Kind kind{};
};

// Visits the fragment's instructions. False if they do not fill it exactly.
template <typename Visitor>
bool ForEachInstruction(const FragmentMap& map, const Fragment& fragment, Visitor visit) {
  std::string_view code = map.BytesFrom(fragment.start);
  Instruction instruction;
  for (uint64_t at = fragment.start; at < fragment.end; at = instruction.end()) {
    if (!Decode(code, at, instruction) || instruction.end() > fragment.end) return false;
    code.remove_prefix(instruction.size);
    visit(instruction);
  }
  return true;
}

// Finds every run of bytes that reads as a reference with a 32-bit distance. That misses none, and
// the few that matter are then checked by decoding.
class References {
 public:
  explicit References(const FragmentMap& map);

  // Whether anything seems to call the fragment's first byte, or to take its address.
  bool IsEntered(uint32_t fragment) const { return entered_[fragment]; }

  // All else that seems to refer to it from another fragment.
  std::span<const Reference> To(uint32_t fragment) const {
    return {references_.data() + first_[fragment], references_.data() + first_[fragment + 1]};
  }

  // The fragments that this one seems to refer to in those ways, with repeats.
  std::span<const uint32_t> From(uint32_t fragment) const {
    return {targets_.data() + first_target_[fragment],
            targets_.data() + first_target_[fragment + 1]};
  }

  // False only if it is known to be no instruction.
  bool IsReal(const Reference& reference);

  // Appends the jumps with an 8-bit distance that come to [start, end) from other fragments.
  void AddShortJumps(uint32_t fragment, uint64_t end, std::vector<Reference>& references);

 private:
  void Scan(const CodeSection& section, std::vector<std::pair<uint32_t, Reference>>& found);

  void ScanConstants(const CodeSection& section);

  // What decoding shows to leave a fragment, other than calls of functions.
  struct Departures {
    bool decoded = false;
    std::vector<Reference> references;
  };
  const Departures& DeparturesFrom(uint32_t fragment);

  const FragmentMap& map_;
  std::vector<bool> entered_;
  std::vector<Reference> references_;  // by the fragment of their target
  std::vector<uint32_t> first_;
  std::vector<uint32_t> targets_;  // by the fragment of their source
  std::vector<uint32_t> first_target_;
  absl::flat_hash_map<uint32_t, Departures> departures_;
};

}  // namespace weft::patch
