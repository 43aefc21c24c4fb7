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
    std::string line = FoldedName(catalog.tasks[key.first].name);
    std::ranges::replace(line, ' ', '_');
    for (uint32_t node = tree.NodeOf(key.second); node != CallTree::kRoot;
         node = tree[node].parent) {
      path.push_back(tree[node].label);
    }
    for (; !path.empty(); path.pop_back()) line.append(";").append(names[path.back()]);
    lines[line] += options.weights ? cost.weight : cost.samples;
  }
  for (const auto& [line, count] : lines) out.Print("{} {}\n", line, count);
}

}  // namespace weft
