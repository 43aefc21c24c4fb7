#include "analysis/call_tree.h"

#include <algorithm>

namespace weft {

CallTree::CallTree(const Catalog& catalog, const Labels& labels, const Profile& profile)
    : node_of_stack_(catalog.stacks.size(), kRoot) {
  std::vector<bool> used(catalog.stacks.size());
  for (const auto& [key, cost] : profile.by_task_and_stack) used[Index(key.second)] = true;
  const bool any_empty = used[Index(kEmptyStack)];
  for (uint32_t id = catalog.stacks.size() - 1; id > 0; --id) {
    if (used[id]) used[Index(catalog.stacks[StackId{id}].caller)] = true;
  }
  for (uint32_t id = 1; id < catalog.stacks.size(); ++id) {
    if (!used[id]) continue;
    const StackNode& stack = catalog.stacks[StackId{id}];
    uint32_t node = NodeOf(stack.caller);
    for (const uint32_t label : labels.Of(stack.frame)) node = Child(node, label);
    node_of_stack_[id] = node;
  }
  // A sample with no frame at all is in the unknown function, so that the rows add up.
  if (any_empty) node_of_stack_[Index(kEmptyStack)] = Child(kRoot, labels.Of(FrameId{}).back());
  for (const auto& [key, cost] : profile.by_task_and_stack) nodes_[NodeOf(key.second)].self += cost;
  SumAndSort();
}

CallTree CallTree::Callers(const std::vector<bool>& selected) const {
  CallTree callers;
  std::vector<uint32_t> times_on_path(selected.size());
  Walk(
      [&](uint32_t node) {
        const uint32_t label = nodes_[node].label;
        if (times_on_path[label]++ > 0 || !selected[label]) return true;
        uint32_t inverted = kRoot;
        for (uint32_t at = node; at != kRoot; at = nodes_[at].parent) {
          inverted = callers.Child(inverted, nodes_[at].label);
          callers.nodes_[inverted].calls += nodes_[node].calls;
        }
        callers.nodes_[inverted].self += nodes_[node].total;
        return true;
      },
      [&](uint32_t node) { --times_on_path[nodes_[node].label]; });
  callers.SumAndSort();
  return callers;
}

uint32_t CallTree::Child(uint32_t parent, uint32_t label) {
  const auto [entry, added] = child_of_.try_emplace({parent, label}, nodes_.size());
  if (added) {
    nodes_[parent].children.push_back(entry->second);
    nodes_.push_back({.parent = parent, .label = label});
  }
  return entry->second;
}

void CallTree::SumAndSort() {
  child_of_ = {};
  for (size_t node = nodes_.size() - 1; node > kRoot; --node) {
    nodes_[node].total += nodes_[node].self;
    nodes_[nodes_[node].parent].total += nodes_[node].total;
  }
  for (Node& node : nodes_) {
    std::ranges::sort(node.children, [this](uint32_t a, uint32_t b) {
      return nodes_[a].total != nodes_[b].total ? nodes_[a].total > nodes_[b].total : a < b;
    });
  }
}

}  // namespace weft
