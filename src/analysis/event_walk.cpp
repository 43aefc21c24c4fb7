#include "analysis/event_walk.h"

namespace weft {
namespace {

class EventWalk {
 public:
  EventWalk(Reader& reader, SpanPairer::Reopen reopen, const EventFilter& filter,
            const CallSelection* calls, const EventVisitor& visitor)
      : reader_(reader),
        filter_(filter),
        visitor_(visitor),
        spans_(reader.catalog(), std::move(reopen)) {
    if (calls == nullptr || reader.call_tracks().empty()) return;
    calls_.emplace(reader, *calls);
    open_calls_.resize(reader.catalog().tasks.size());
    only_within_calls_ = static_cast<bool>(calls->filter.within);
  }

  Gap Run() {
    // A span that ends in the range may have begun at any time before.
    const bool pairs = visitor_.pairs_spans && spans_.has_spans();
    reader_.Restrict({pairs ? 0 : filter_.time().from_ns, filter_.time().to_ns});
    while (const Event* event = GoesOn() ? reader_.Next() : nullptr) {
      if (calls_) VisitStepsBefore(event->time_ns);
      Visit(*event);
    }
    if (!calls_) return {};
    VisitStepsBefore(std::nullopt);
    return calls_->gap();
  }

 private:
  bool GoesOn() {
    if (++visited_ % 1024 == 0 && visitor_.go_on) goes_on_ = visitor_.go_on(reader_.FractionRead());
    return goes_on_;
  }

  void VisitStepsBefore(std::optional<uint64_t> time_ns) {
    while (GoesOn()) {
      if (!next_step_) next_step_ = calls_->NextUpTo(time_ns.value_or(UINT64_MAX));
      if (!next_step_ || (time_ns && !PrecedesEvent(next_step_->step, *time_ns))) return;
      open_calls_[Index(next_step_->task)] = next_step_->levels_after();
      if (visitor_.step) visitor_.step(*next_step_);
      next_step_.reset();
    }
  }

  void Visit(const Event& event) {
    bool wanted = filter_.Accepts(event);
    ListedEvent listed{event};
    if (calls_ && filter_.IsMarker(event.kind)) {
      listed.depth = open_calls_[Index(event.task)];
      if (only_within_calls_ && listed.depth == 0) wanted = false;
    }
    if (visitor_.pairs_spans && spans_.Concerns(event.kind))
      listed.span = spans_.Add(event, wanted);
    if (wanted && visitor_.event) visitor_.event(listed);
    if (listed.span && listed.span->begin_wanted && visitor_.span) {
      visitor_.span(event.kind, *listed.span);
    }
  }

  Reader& reader_;
  const EventFilter& filter_;
  const EventVisitor& visitor_;
  SpanPairer spans_;
  std::optional<MergedCalls> calls_;
  std::optional<ThreadStep> next_step_;
  std::vector<size_t> open_calls_;  // by task
  bool only_within_calls_ = false;
  uint64_t visited_ = 0;
  bool goes_on_ = true;
};

}  // namespace

Gap WalkEvents(Reader& reader, SpanPairer::Reopen reopen, const EventFilter& filter,
               const CallSelection* calls, const EventVisitor& visitor) {
  return EventWalk(reader, std::move(reopen), filter, calls, visitor).Run();
}

}  // namespace weft
