#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "analysis/labels.h"
#include "analysis/profile.h"

namespace weft {

// Stacks merged by label. Nothing here recurses, as a stack can be many thousands deep.
class CallTree {
 public:
  static constexpr uint32_t kRoot = 0;

  struct Node {
    uint32_t parent = kRoot;  // always an earlier node
    uint32_t label = 0;       // the root has none
    Cost self;
    Cost total;
    uint64_t calls = 0;              // if they were traced
    std::vector<uint32_t> children;  // heaviest first
  };

  // Callers above callees.
  CallTree(const Catalog& catalog, const Labels& labels, const Profile& profile);

  // Traced calls grow a tree node by node, and end with SumAndSort.
  CallTree() = default;
  uint32_t Child(uint32_t parent, uint32_t label);
  void AddSelf(uint32_t node, uint64_t weight) { nodes_[node].self.weight += weight; }
  void AddCall(uint32_t node) { ++nodes_[node].calls; }
  void SumAndSort();

  // The selected functions on top, with their callers below them. A recursive function counts
  // once, where it was first entered.
  CallTree Callers(const std::vector<bool>& selected) const;

  const Node& operator[](uint32_t node) const { return nodes_[node]; }

  // For a stack of the profile.
  uint32_t NodeOf(StackId stack) const { return node_of_stack_[Index(stack)]; }

  // Depth first, without the root. `enter` returns whether to visit the node's children; `leave`
  // is called for every node that was entered.
  template <typename Enter, typename Leave>
  void Walk(Enter enter, Leave leave) const {
    std::vector<std::pair<uint32_t, size_t>> path = {{kRoot, 0}};
    while (!path.empty()) {
      auto& [node, next] = path.back();
      if (next == nodes_[node].children.size()) {
        if (node != kRoot) leave(node);
        path.pop_back();
      } else if (const uint32_t child = nodes_[node].children[next++]; enter(child)) {
        path.emplace_back(child, 0);
      } else {
        leave(child);
      }
    }
  }

 private:
  std::vector<Node> nodes_ = std::vector<Node>(1);
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> child_of_;
  std::vector<uint32_t> node_of_stack_;
};

}  // namespace weft
