#include "analysis/call_timeline.h"

namespace weft {

CallTimeline::CallTimeline(Reader& reader, const CallTrack& track, const CallSelection& selection,
                           size_t lookahead)
    : walk_(reader, track, selection), lookahead_(lookahead) {}

void CallTimeline::Hold(const CallStep& step) {
  if (step.kind == StepKind::kResume || step.kind == StepKind::kAbandon) {
    if (const auto waiting = unsettled_.extract(step.call)) {
      waiting.mapped()->settled = true;
      waiting.mapped()->step.ending =
          step.kind == StepKind::kResume ? Ending::kSuspended : step.ending;
    }
  }
  if (step.kind == StepKind::kAbandon || step.kind == StepKind::kUnentered) return;
  steps_.push_back({step, step.kind != StepKind::kSuspend});
  if (step.kind == StepKind::kSuspend) unsettled_[step.call] = &steps_.back();
}

std::optional<CallStep> CallTimeline::Advance() {
  if (steps_.empty() || (!steps_.front().settled && steps_.size() < lookahead_ && !walk_.done())) {
    auto hold = [this](const CallStep& step) { Hold(step); };
    walk_.Advance(hold);
    return std::nullopt;
  }
  auto [step, settled] = steps_.front();
  steps_.pop_front();
  if (!settled) unsettled_.erase(step.call);
  if (step.kind == StepKind::kSuspend && step.ending != Ending::kSuspended) {
    step.kind = StepKind::kExit;
  }
  if (step.closes()) --open_levels_;
  depth_ = step.opens() ? open_levels_++ : open_levels_;
  return step;
}

}  // namespace weft
