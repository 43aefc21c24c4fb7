#include "output/folded.h"

#include <algorithm>
#include <map>

#include "analysis/call_tree.h"
#include "base/text.h"

namespace weft {
namespace {

// The format has no way to quote its separator.
std::string FoldedName(std::string_view name) {
  std::string folded = Printable(name.empty() ? kUnknownName : name);
  std::ranges::replace(folded, ';', ':');
  return folded;
}

std::string FoldedThreadName(const Task& task) {
  std::string name = FoldedName(task.name);
  std::ranges::replace(name, ' ', '_');
  return name;
}

// Each line repeats its callers, so the output grows with the square of the depth.
constexpr size_t kDeepestFoldedCall = 1000;

}  // namespace

void PrintFolded(Printer& out, const Catalog& catalog, const Profile& profile,
                 FoldedOptions options) {
  const Labels labels(catalog, Labels::By::kFunction, options.with_inlined);
  const CallTree tree(catalog, labels, profile);
  std::vector<std::string> names(labels.size());
  for (uint32_t i = 0; i < names.size(); ++i) {
    names[i] = FoldedName(labels[i].name) + (labels[i].kernel ? "_[k]" : "");
  }
  std::map<std::string, uint64_t> lines;
  std::vector<uint32_t> path;
  for (const auto& [key, cost] : profile.by_task_and_stack) {
    std::string line = FoldedThreadName(catalog.tasks[key.first]);
    for (uint32_t node = tree.NodeOf(key.second); node != CallTree::kRoot;
         node = tree[node].parent) {
      path.push_back(tree[node].label);
    }
    for (; !path.empty(); path.pop_back()) line.append(";").append(names[path.back()]);
    lines[line] += options.weights ? cost.weight : cost.samples;
  }
  for (const auto& [line, count] : lines) out.Print("{} {}\n", line, count);
}

void PrintFoldedCalls(Printer& out, const Catalog& catalog, const CallSelection& selection,
                      CallSums& sums) {
  const Labels labels(catalog, Labels::By::kFunction, false);
  std::map<std::string, std::vector<const CallTrack*>> by_name;
  for (const CallTrack* track : selection.tracks) {
    by_name[FoldedThreadName(catalog.tasks[track->task])].push_back(track);
  }
  for (const auto& [thread, tracks] : by_name) {
    const CallTree tree = sums.Tree(tracks, labels, kDeepestFoldedCall);
    std::string line = thread;
    tree.Walk(
        [&](uint32_t node) {
          line.append(";").append(FoldedName(labels[tree[node].label].name));
          if (tree[node].self.weight > 0) out.Print("{} {}\n", line, tree[node].self.weight);
          return !out.closed();
        },
        [&](uint32_t) { line.erase(line.rfind(';')); });
  }
}

}  // namespace weft
