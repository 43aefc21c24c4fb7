#include "symbols/frame_namer.h"

namespace weft {

FrameNamer::FrameNamer(Sink& sink, const ModuleRegistry& modules)
    : sink_(sink),
      modules_(modules),
      functions_([](const Request& r) { return r.module->symbolizer->FunctionAt(r.offset); }),
      lines_([](const Request& r) { return r.module->symbolizer->LinesAt(r.offset); }) {}

FrameId FrameNamer::Intern(ModuleId module, uint64_t offset) {
  const auto [frame, is_new] = sink_.definitions().InternFrame(module, offset);
  const ModuleHandle loaded = is_new ? modules_.Find(module) : nullptr;
  if (loaded != nullptr && loaded->symbolizer) {
    unsent_.push_back({frame, loaded, offset});
  }
  return frame;
}

void FrameNamer::Exchange() {
  functions_.Submit(unsent_);
  lines_.Submit(unsent_);
  unsent_.clear();
  for (const auto& [request, function] : functions_.TakeAnswers()) Store(request, function);
  for (const auto& [request, positions] : lines_.TakeAnswers()) Store(request, positions);
}

void FrameNamer::WaitForFunctions(std::chrono::milliseconds limit) {
  Exchange();
  functions_.WaitUntilIdle(limit);
  Exchange();
}

void FrameNamer::WaitForAll(const Progress& progress) {
  constexpr std::chrono::milliseconds kStep{50};
  Exchange();
  size_t most_left = 0;
  while (const size_t left = functions_.WaitUntilIdle(kStep) + lines_.WaitUntilIdle(kStep)) {
    most_left = std::max(most_left, left);
    Exchange();
    if (progress("reading symbols",
                 1 - (static_cast<double>(left) / static_cast<double>(most_left))))
      continue;
    sink_.NoteGap(
        {gap_kind::kMissingSymbols, left,
         "addresses with no source line or no name, as weft was interrupted while reading them",
         "let weft finish"});
    break;
  }
  Exchange();
}

FunctionName FrameNamer::InternName(const DemangledName& name) {
  CatalogBuilder& definitions = sink_.definitions();
  return {definitions.InternString(name.name), definitions.InternString(name.symbol)};
}

void FrameNamer::Store(const Request& request, const FunctionInfo& function) {
  if (!function.name.name.empty()) {
    sink_.definitions().SetFunction(request.frame, InternName(function.name));
  }
  if (!function.missing_detail.empty() &&
      unnamed_functions_.emplace(request.module->id, function.start).second) {
    sink_.NoteGap({gap_kind::kMissingSymbols, 1, function.missing_detail, function.missing_remedy});
  }
}

void FrameNamer::Store(const Request& request, const std::vector<SourcePosition>& positions) {
  if (positions.empty()) return;
  std::vector<SourceLine> lines;
  lines.reserve(positions.size());
  for (const SourcePosition& position : positions) {
    lines.push_back({InternName(position.inlined), sink_.definitions().InternString(position.file),
                     position.line});
  }
  sink_.definitions().SetLines(request.frame, std::move(lines));
}

}  // namespace weft
