// Which of a function's instructions move to its stub, and how control gets there.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "patch/x86_64/body.h"

namespace weft::patch {

inline constexpr uint32_t kJumpSize = 5;
inline constexpr uint32_t kHopSize = 2;

// What is written over a moved instruction that control can still come to.
enum class Door : uint8_t {
  kNone,
  kJump,
  kHop,   // a short jump to an island: spare bytes nearby that hold the jump
  kCall,  // a call, padded with prefixes so as to end where the next original call did
};

struct Fate {
  bool moved = false;
  bool in_call = false;  // under a Door::kCall, which is then the only way in
  Door door = Door::kNone;
  int8_t hop = 0;  // from the end of the hop to its island, or past an island to a Door::kCall
};

// Jumps with a 32-bit distance are pointed at the stub where they are. A short one cannot be, so
// its target needs a door, or else it must move too.
class Rewrite {
 public:
  // Finds an island in another function for the hop at this address, given those already in use.
  using Borrow = std::function<std::optional<uint64_t>(uint64_t hop, const FrameShape& shape,
                                                       std::span<const uint64_t> islands)>;

  explicit Rewrite(const Body& body, Borrow borrow = nullptr)
      : body_(body), borrow_(std::move(borrow)), fates_(body.nodes.size()) {}

  void AllowBorrowing(Borrow borrow) { borrow_ = std::move(borrow); }

  const std::vector<Fate>& fates() const { return fates_; }

  // Each moves what else it must, or else returns false and changes nothing.
  bool Move(uint32_t node) { return MoveAll({node}, /*allow_call=*/true); }

  // So that the function's own jumps to the node pass by its door.
  bool MoveWithSources(uint32_t node);

  // Frees the bytes of an island for another function's hop.
  bool Lend(uint64_t island);

 private:
  // Consecutive nodes that move together.
  struct Window {
    uint32_t first = 0;
    uint32_t last = 0;
    Door door = Door::kNone;
    uint32_t cost = 0;
  };

  bool MoveAll(const std::vector<uint32_t>& roots, bool allow_call);
  uint32_t Attempt(const std::vector<uint32_t>& roots, bool allow_call, bool allow_hops);
  bool MoveUnderCall(uint32_t node);
  bool MoveByHop(uint32_t node);
  bool AddIsland(uint32_t node);
  std::optional<uint64_t> MakeOwnIsland(uint32_t node, const FrameShape& shape);
  std::optional<uint64_t> MakeIslandUnderCall(uint64_t hop, const FrameShape& shape);
  void PutUnderCall(uint32_t first, uint32_t last, int8_t hop);
  void Apply(const Window& window);
  void Set(uint32_t node, Fate fate);
  void UndoTo(size_t changes);

  // In rewrite_windows.cpp.
  bool CanMove(uint32_t node) const;
  bool CanGoUnderCall(uint32_t node) const;
  bool OverlapsIsland(uint64_t address, uint32_t size) const;
  bool IsUnderEarlierDoor(uint32_t node, uint64_t address) const;
  std::optional<uint32_t> CostOfClosing(uint32_t node, const Window& window) const;
  std::optional<Window> Priced(Window window) const;
  std::optional<Window> WithDoor(Window window, uint64_t door_limit) const;
  std::optional<Window> WithoutDoor(Window window, uint64_t door_limit) const;
  std::optional<Window> BestWindow(uint32_t first, uint32_t last,
                                   uint64_t door_limit = UINT64_MAX) const;
  std::optional<Window> WindowForIsland(uint64_t address) const;
  std::optional<Window> CallWindowForIsland(uint32_t call) const;

  const Body& body_;
  Borrow borrow_;
  std::vector<Fate> fates_;
  std::vector<uint64_t> islands_;

  // Of the current attempt.
  std::vector<uint32_t> pending_;
  std::vector<uint32_t> stuck_;  // short jumps that were found not to be movable
  std::vector<std::pair<uint32_t, Fate>> undo_;
};

}  // namespace weft::patch
