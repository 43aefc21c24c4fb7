#include "analysis/merged_calls.h"

namespace weft {
namespace {

constexpr size_t kLookaheadOfAllThreads = 1 << 20;
constexpr size_t kMostMergeBytes = 512 << 20;

}  // namespace

MergedCalls::MergedCalls(Reader& reader, const CallSelection& selection)
    : reader_(reader),
      selection_(selection),
      lookahead_(std::clamp<size_t>(kLookaheadOfAllThreads / (selection.tracks.size() + 1), 256,
                                    CallTimeline::kUsualLookahead)),
      timelines_(selection.tracks.size()) {
  for (size_t i = 0; i < selection.tracks.size(); ++i) {
    turns_.emplace(selection.tracks[i]->blocks.front().time.from_ns, i);
  }
}

std::optional<ThreadStep> MergedCalls::NextUpTo(uint64_t time_ns) {
  while (!turns_.empty() && turns_.top().first <= time_ns) {
    const size_t thread = turns_.top().second;
    turns_.pop();
    const CallTrack& track = *selection_.tracks[thread];
    std::unique_ptr<CallTimeline>& timeline = timelines_[thread];
    if (timeline) {
      memory_size_ -= timeline->MemorySize();
    } else {
      timeline = std::make_unique<CallTimeline>(reader_, track, selection_, lookahead_);
    }
    const std::optional<CallStep> step = timeline->Advance();
    const size_t depth = timeline->depth();
    if (timeline->done() || memory_size_ + timeline->MemorySize() > kMostMergeBytes) {
      threads_cut_ += timeline->done() ? 0 : 1;
      timeline.reset();
    } else {
      memory_size_ += timeline->MemorySize();
      turns_.emplace(timeline->next_time_ns(), thread);
    }
    if (step) return ThreadStep{track.task, depth, *step};
  }
  return std::nullopt;
}

Gap MergedCalls::gap() const {
  return {.kind = gap_kind::kDamaged,
          .count = threads_cut_,
          .detail = "threads cut short, as too many calls overlap to be merged by time",
          .remedy = "choose fewer threads with --tid, or use weft replay"};
}

}  // namespace weft
