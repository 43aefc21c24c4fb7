#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "base/pattern.h"
#include "format/catalog.h"
#include "format/gap.h"

namespace weft {

// An event must pass every kind of filter that is given, and any one value of each.
struct FilterOptions {
  void Declare(Options& options, std::string_view cpu_names);
  void DeclareForCalls(Options& options);
  void DeclareSnapshot(Options& options);

  // What --from, --to and the snapshot leave. It begins with the calls that were open then.
  TimeRange TimeOfCalls() const;
  TimeRange TimeOfEvents() const;

  // For people, one for each filter in force.
  std::vector<std::string> Describe() const;

  TimeRange time;
  std::optional<uint64_t> snapshot;
  TimeRange snapshot_time;  // from ChooseSnapshot
  std::vector<int> pids;
  std::vector<int> tids;
  std::vector<int> cpus;
  std::vector<Pattern> threads;
  std::vector<Pattern> functions;
  std::vector<Pattern> markers;
  std::vector<Pattern> probes;
  bool no_markers = false;
  bool no_probes = false;
  uint64_t min_time_ns = 0;
  std::optional<uint64_t> depth;
};

// By TaskId.
Result<std::vector<bool>> SelectTasks(const FilterOptions& options, const Catalog& catalog);

// Each source has its own task for a thread, and only one of them may know its latest name. This
// adds the others.
std::vector<bool> WholeThreads(const std::vector<bool>& tasks, const Catalog& catalog);

// Kinds of one name can differ in their fields, as a tracepoint's do from kernel to kernel.
bool IsSameEvent(const Catalog& catalog, KindId first, KindId second);

bool HasKindOfType(const Catalog& catalog, std::string_view type);

// FilterOptions, for all but calls. A pause passes with any thread of its process, and a control
// change with any thread at all. Only its time can leave out a trigger.
class EventFilter {
 public:
  // Naming something that the recording lacks is an error. `only` is a sampled event, or zero. If
  // there are calls, it is left to them to show which markers, and which probe hits with no stack,
  // are within a function.
  static Result<EventFilter> Create(const FilterOptions& options, const Catalog& catalog,
                                    KindId only, bool has_calls);

  const TimeRange& time() const { return time_; }
  bool IsMarker(KindId kind) const { return rules_[Index(kind)] == Rule::kMarker; }
  bool IsProbe(KindId kind) const { return rules_[Index(kind)] == Rule::kProbe; }
  bool IsTrigger(KindId kind) const { return rules_[Index(kind)] == Rule::kTrigger; }

  bool Accepts(const Event& event) const {
    if (!time_.Contains(event.time_ns)) return false;
    return IsMarker(event.kind) ? threads_[Index(event.task)] : AcceptsOther(event);
  }

  // Whatever its kind and time.
  bool AcceptsThread(TaskId task) const { return threads_[Index(task)]; }
  bool AcceptsAsSample(const Event& event) const;

 private:
  enum class Rule : uint8_t { kNever, kSample, kMarker, kProbe, kPause, kControl, kTrigger };

  static Rule RuleOfOther(const EventKind& kind);
  bool AcceptsOther(const Event& event) const;

  TimeRange time_;
  std::vector<Rule> rules_;  // by kind
  std::vector<bool> tasks_;
  std::vector<bool> threads_;  // by task, as is the next
  std::vector<bool> processes_;
  std::vector<bool> stacks_;
  std::vector<int> cpus_;
  bool stackless_can_pass_ = false;
};

}  // namespace weft
