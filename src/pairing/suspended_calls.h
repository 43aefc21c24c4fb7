// Calls that were left with no exit. Only later events tell a coroutine from an exception.
#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "pairing/open_call.h"

namespace weft {

// Calls on one stack, outermost first.
struct SuspendedChain {
  struct Link {
    OpenCall call;
    StackPlace place = 0;
    bool seen = true;  // false if it has not run in the time range
  };

  std::vector<Link> links;
  uint64_t since_ns = 0;
  size_t caller_depth = 0;  // the call that it was last nested in
  uint64_t caller_number = 0;
  bool own_stack = false;
  uint64_t numbered_at_loss = 0;  // calls up to this number were open when events were lost
};

class SuspendedCalls {
 public:
  struct Position {
    const OpenCall& call() const { return chain->links[link].call; }

    std::list<SuspendedChain>::iterator chain;
    size_t link = 0;
  };

  bool empty() const { return chains_.empty(); }
  size_t size() const { return places_.size(); }

  // None of its places may be taken.
  void Add(SuspendedChain chain);

  std::optional<Position> At(StackPlace place) const;
  // The nearest call above, of those on a stack of their own.
  std::optional<Position> CoroutineAbove(StackPlace place) const;
  Position Oldest() { return {chains_.begin(), 0}; }

  // Removes a call and those that it called.
  SuspendedChain TakeFrom(Position position);

  // Their durations start again from nothing.
  void ForgetThePast();

 private:
  std::list<SuspendedChain> chains_;  // oldest first
  absl::btree_map<StackPlace, Position> places_;
};

}  // namespace weft
