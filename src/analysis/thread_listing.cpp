#include "analysis/thread_listing.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/marker_sums.h"

namespace weft {
namespace {

const Event* TakeValues(const CallStep& step, EventSpool::Cursor& values,
                        CallValueMatcher& matcher) {
  for (; !values.done() && values.current().event.time_ns <= step.time_ns; values.Advance()) {
    matcher.Add(values.current().event);
  }
  return matcher.Of(step);
}

}  // namespace

ThreadListing::ThreadListing(Reader& reader, const CallSelection& calls, Interruptions where)
    : reader_(reader),
      catalog_(reader.catalog()),
      calls_(calls),
      where_(where),
      homes_(reader),
      markers_(catalog_),
      value_kinds_(catalog_),
      values_(catalog_) {}

void ThreadListing::Add(const ListedEvent& listed) {
  const Event& event = listed.event;
  const EventKind& kind = catalog_.kinds[event.kind];
  if (kind.type == kMarkerType || kind.type == kProbeType) {
    return markers_.Add(homes_.Of(event), listed);
  }
  if (kind.type != kPauseType && kind.type != kControlType) return;
  const uint64_t duration_ns = PauseDurationNs(kind, event);
  longest_pause_ns_ = std::max(longest_pause_ns_, duration_ns);
  ByteWriter values;
  PackValues(event.values, values);
  interruptions_.push_back({{.time_ns = event.time_ns, .kind = event.kind, .task = event.task},
                            event.time_ns + duration_ns,
                            values.bytes()});
}

void ThreadListing::ReadValues(Reader& other) {
  absl::flat_hash_set<TaskId> tasks;
  for (const CallTrack* track : calls_.tracks) tasks.insert(track->task);
  other.Restrict({0, calls_.time.to_ns});
  while (const Event* event = values_.status().ok() ? other.Next() : nullptr) {
    if (value_kinds_.Describes(*event) && tasks.contains(event->task)) values_.Add({*event});
  }
}

std::vector<ThreadListing::Thread> ThreadListing::Threads() const {
  std::vector<Thread> threads;
  std::vector<bool> has_calls(catalog_.tasks.size());
  for (const CallTrack* track : calls_.tracks) {
    has_calls[Index(track->task)] = true;
    threads.push_back(
        {track->task, track,
         std::min(track->blocks.front().time.from_ns, markers_.first_time_ns(track->task))});
  }
  for (const TaskId task : markers_.tasks()) {
    if (!has_calls[Index(task)]) threads.push_back({task, nullptr, markers_.first_time_ns(task)});
  }
  std::ranges::stable_sort(threads, {}, &Thread::first_ns);
  return threads;
}

void ThreadListing::List(const Visitor& visitor) {
  for (const Thread& thread : Threads()) ListThread(thread, visitor);
  for (Interruption& interruption : interruptions_) {
    if (!interruption.listed && visitor.go_on()) ListInterruption(interruption, {}, visitor);
  }
}

void ThreadListing::ListThread(const Thread& thread, const Visitor& visitor) {
  first_line_ns_.reset();
  EventSpool::Cursor markers(markers_, thread.task);
  const bool has_calls = !reader_.call_tracks().empty();
  size_t depth = 0;
  const auto list_markers_before = [&](const CallStep* step) {
    for (; !markers.done() && visitor.go_on(); markers.Advance()) {
      ListedEvent marker = markers.current();
      if (step != nullptr && PrecedesEvent(*step, marker.event.time_ns)) break;
      if (depth == 0 && calls_.filter.within && marker.event.stack == kEmptyStack) continue;
      if (has_calls) marker.depth = depth;
      ListInterruptionsUpTo(marker.event.time_ns, thread.task, visitor);
      visitor.event(thread.task, marker);
    }
  };
  if (thread.track != nullptr) {
    CallTimeline timeline(reader_, *thread.track, calls_);
    EventSpool::Cursor values(values_, thread.task);
    CallValueMatcher matcher(reader_, *thread.track, calls_, value_kinds_);
    while (!timeline.done() && visitor.go_on()) {
      const std::optional<CallStep> step = timeline.Advance();
      if (!step) continue;
      ThreadStep at{thread.task, timeline.depth(), *step};
      if (value_kinds_.MayHaveValues(*step)) at.values = TakeValues(*step, values, matcher);
      list_markers_before(&*step);
      ListInterruptionsUpTo(step->time_ns, thread.task, visitor);
      visitor.step(at);
      depth = at.levels_after();
    }
  }
  list_markers_before(nullptr);
}

// Before each of a thread's lines.
void ThreadListing::ListInterruptionsUpTo(uint64_t time_ns, TaskId thread, const Visitor& visitor) {
  if (where_ == Interruptions::kLast) return;
  if (!first_line_ns_) {
    first_line_ns_ = time_ns;
    const auto first =
        std::ranges::lower_bound(interruptions_, time_ns - std::min(time_ns, longest_pause_ns_), {},
                                 [](const Interruption& each) { return each.event.time_ns; });
    next_interruption_ = first - interruptions_.begin();
  }
  const auto pid_of = [&](TaskId task) {
    return catalog_.processes[catalog_.tasks[task].process].pid;
  };
  for (; next_interruption_ < interruptions_.size(); ++next_interruption_) {
    Interruption& interruption = interruptions_[next_interruption_];
    const TaskId task = interruption.event.task;
    if (interruption.event.time_ns > time_ns) break;
    if (interruption.end_ns >= *first_line_ns_ &&
        (task == TaskId{} || pid_of(task) == pid_of(thread))) {
      ListInterruption(interruption, thread, visitor);
    }
  }
}

void ThreadListing::ListInterruption(Interruption& interruption, TaskId thread,
                                     const Visitor& visitor) {
  interruption.listed = true;
  Event event = interruption.event;
  std::vector<Value> values(catalog_.kinds[event.kind].fields.size());
  ByteCursor in(interruption.values);
  UnpackValues(in, values);
  event.values = values;
  visitor.event(thread, {event});
}

}  // namespace weft
