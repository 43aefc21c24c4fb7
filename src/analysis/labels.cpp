#include "analysis/labels.h"

#include <absl/container/flat_hash_map.h>

#include <tuple>

#include "base/files.h"

namespace weft {

std::vector<Activation> ExpandFrame(const Catalog& catalog, FrameId id, bool with_inlined) {
  const Frame& frame = catalog.frames[id];
  const Module& module = catalog.modules[frame.module];
  const auto activation = [&](FunctionName function, const SourceLine& at, bool inlined) {
    const std::string_view name = catalog.strings[function.name];
    return Activation{
        .label = {.name = name.empty() ? kUnknownName : name,
                  .symbol = catalog.strings[function.symbol],
                  .module_path = id == kTruncatedFrame ? std::string_view() : module.path,
                  .kernel = module.kernel,
                  .inlined = inlined},
        .file = catalog.strings[at.file],
        .line = at.line};
  };
  std::vector<Activation> activations;
  for (size_t i = 0; with_inlined && i + 1 < frame.lines.size(); ++i) {
    activations.push_back(activation(frame.lines[i].inlined, frame.lines[i], true));
  }
  activations.push_back(
      activation(frame.function, frame.lines.empty() ? SourceLine{} : frame.lines.back(), false));
  return activations;
}

Labels::Labels(const Catalog& catalog, By by, bool with_inlined) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, uint32_t>;
  absl::flat_hash_map<Key, uint32_t> numbers;
  for (uint32_t frame = 0; frame < catalog.frames.size(); ++frame) {
    starts_.push_back(of_frames_.size());
    const auto activations =
        ExpandFrame(catalog, FrameId{frame}, with_inlined && by != By::kModule);
    for (size_t i = activations.size(); i-- > 0;) {
      Label label = activations[i].label;
      if (by == By::kLine)
        std::tie(label.file, label.line) = std::tie(activations[i].file, activations[i].line);
      if (by == By::kModule && !label.module_path.empty()) {
        label.name = BaseName(label.module_path);
        label.symbol = {};
      }
      const auto [entry, added] = numbers.try_emplace(
          Key{label.name, label.module_path, label.file, label.line}, labels_.size());
      if (added) labels_.push_back(label);
      if (!label.inlined) labels_[entry->second].inlined = false;
      of_frames_.push_back(entry->second);
    }
  }
  starts_.push_back(of_frames_.size());
}

Result<std::vector<bool>> Labels::Select(const Pattern& pattern) const {
  std::vector<PatternCandidate> candidates;
  candidates.reserve(labels_.size());
  for (const Label& label : labels_)
    candidates.push_back({label.name, label.symbol, label.module_path});
  return pattern.Select(candidates, "function in the recording");
}

}  // namespace weft
