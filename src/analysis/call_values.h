// Gives calls the arguments and results that were recorded beside them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <queue>
#include <string>
#include <vector>

#include "analysis/track_walk.h"
#include "format/standard_kinds.h"

namespace weft {

inline bool HoldsCallValues(const EventKind& kind) {
  return kind.type == kArgumentsType || kind.type == kResultType;
}

// The stack pointer only serves to find the call.
inline size_t FirstShownField(const EventKind& kind) {
  return HoldsCallValues(kind) && !kind.fields.empty() ? 1 : 0;
}

// Which kinds hold the values of which functions.
class CallValueKinds {
 public:
  explicit CallValueKinds(const Catalog& catalog);

  bool empty() const { return function_of_frame_.empty(); }

  // The event may come from a later opening of the file, which can have changed.
  bool Describes(const Event& event) const {
    const uint32_t id = Index(event.kind);
    return id < kinds_.size() && kinds_[id].function != 0 &&
           kinds_[id].fields == event.values.size();
  }

  // Whether the step is an entry or a return that was seen, of a function that has values.
  bool MayHaveValues(const CallStep& step) const;
  bool Fits(KindId kind, const CallStep& step) const;

 private:
  struct Kind {
    uint32_t function = 0;  // from 1
    bool is_result = false;
    size_t fields = 0;
  };

  std::vector<Kind> kinds_;
  std::vector<uint32_t> function_of_frame_;
};

// For one thread. It pairs the thread's calls once more, with no filter, so that the values of a
// call that is left out never pass to a later one.
class CallValueMatcher {
 public:
  CallValueMatcher(Reader& reader, const CallTrack& track, const CallSelection& selection,
                   const CallValueKinds& kinds);
  CallValueMatcher(const CallValueMatcher&) = delete;

  // In time order. No earlier step may be asked about afterwards.
  void Add(const Event& values);

  // For steps that MayHaveValues, in order, once all values up to their time have been added. Null
  // if it has none; otherwise valid until the next call.
  const Event* Of(const CallStep& step);

 private:
  static constexpr size_t kMostPending = 1024;

  struct Pending {
    uint64_t time_ns = 0;
    uint32_t stack_pointer = 0;
    KindId kind{};
    std::string packed;
  };

  const CallStep* Peek(size_t ahead);
  std::optional<Pending> TakeStep();
  std::optional<Pending> TakeValuesOf(const CallStep& step);
  bool RecursAtOnce(const CallStep& step);

  const Catalog& catalog_;
  const CallValueKinds& kinds_;
  CallSelection everything_;
  TrackWalk walk_;
  std::deque<CallStep> steps_;
  std::vector<Pending> pending_;            // oldest first
  std::optional<uint64_t> overcrowded_ns_;  // a time with too many values to tell apart
  std::optional<Pending> found_;
  std::vector<Value> values_;
  Event event_;
};

// For the steps of all threads, in time order.
class MergedCallValues {
 public:
  // `ahead` is the same recording, from its start.
  MergedCallValues(Reader& reader, std::unique_ptr<Reader> ahead, const CallSelection& selection,
                   CallValueKinds kinds);
  MergedCallValues(const MergedCallValues&) = delete;

  // Null if it has none; otherwise valid until the next call.
  const Event* Of(TaskId task, const CallStep& step);

 private:
  using End = std::pair<uint64_t, TaskId>;

  // Null if the task has no calls that are wanted from then on.
  CallValueMatcher* MatcherAt(uint64_t time_ns, TaskId task);

  Reader& reader_;
  std::unique_ptr<Reader> ahead_;
  const Event* next_;
  const CallSelection& selection_;
  CallValueKinds kinds_;
  absl::flat_hash_map<TaskId, const CallTrack*> unstarted_;
  absl::flat_hash_map<TaskId, std::unique_ptr<CallValueMatcher>> matchers_;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
};

}  // namespace weft
