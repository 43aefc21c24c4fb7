#include "analysis/event_walk.h"

#include "analysis/call_values.h"
#include "analysis/thread_homes.h"

namespace weft {
namespace {

class EventWalk {
 public:
  EventWalk(Reader& reader, const SpanPairer::Reopen& reopen, const EventFilter& filter,
            const CallSelection* calls, const EventVisitor& visitor)
      : reader_(reader),
        filter_(filter),
        visitor_(visitor),
        spans_(reader.catalog(), reopen),
        homes_(reader) {
    if (calls == nullptr || reader.call_tracks().empty()) return;
    calls_.emplace(reader, *calls);
    open_calls_.resize(reader.catalog().tasks.size());
    only_within_calls_ = static_cast<bool>(calls->filter.within);
    CallValueKinds kinds(reader.catalog());
    if (kinds.empty() || !visitor.step) return;
    if (std::unique_ptr<Reader> ahead = reopen()) {
      values_.emplace(reader, std::move(ahead), *calls, std::move(kinds));
    } else {
      values_unread_ = true;
    }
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
    if (!values_unread_) return calls_->gap();
    return {.kind = gap_kind::kDamaged,
            .count = 1,
            .detail = "failures to open the recording again, for the values of its calls",
            .remedy = "leave the file in place while weft reads it"};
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
      if (values_) next_step_->values = values_->Of(next_step_->task, next_step_->step);
      if (visitor_.step) visitor_.step(*next_step_);
      next_step_.reset();
    }
  }

  void Visit(const Event& event) {
    bool wanted = filter_.Accepts(event);
    ListedEvent listed{event};
    if (calls_ && (filter_.IsMarker(event.kind) || filter_.IsProbe(event.kind))) {
      listed.depth = open_calls_[Index(homes_.Of(event))];
      if (only_within_calls_ && listed.depth == 0 && event.stack == kEmptyStack) wanted = false;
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
  ThreadHomes homes_;
  std::optional<MergedCalls> calls_;
  std::optional<MergedCallValues> values_;
  bool values_unread_ = false;
  std::optional<ThreadStep> next_step_;
  std::vector<size_t> open_calls_;  // by task
  bool only_within_calls_ = false;
  uint64_t visited_ = 0;
  bool goes_on_ = true;
};

}  // namespace

Gap WalkEvents(Reader& reader, const SpanPairer::Reopen& reopen, const EventFilter& filter,
               const CallSelection* calls, const EventVisitor& visitor) {
  return EventWalk(reader, reopen, filter, calls, visitor).Run();
}

}  // namespace weft
