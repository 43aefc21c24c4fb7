// What the commands that read a recording have in common.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "analysis/call_report.h"
#include "analysis/event_filter.h"
#include "analysis/event_walk.h"
#include "analysis/profile.h"
#include "base/clock.h"
#include "base/options.h"
#include "cli/commands.h"
#include "format/reader.h"
#include "output/status_line.h"

namespace weft {

class Input {
 public:
  // For the usage of a command that reads.
  static constexpr size_t kMostOperands = SIZE_MAX;

  static constexpr uint64_t kProgressDelayNs = 300 * kMillisecond;

  // `command` is what the user would type between "weft" and the files.
  explicit Input(std::string_view command) : command_(command) {}

  void DeclareFile(Options& options);
  // For a command with no other filters.
  void DeclareSnapshot(Options& options) { filters_.DeclareSnapshot(options); }

  // The event, and whether to show inlined functions.
  void DeclareSampleOptions(Options& options, std::string event_help);

  // These come last.
  enum class Filters : uint8_t { kForAll, kAlsoDepthAndDuration };
  void DeclareFilters(Options& options, Filters filters, const char* cpu_option = "-C,--cpu");

  // For a second input of one command, before either is opened.
  void TakeOptionsOf(const Input& other) {
    event_name_ = other.event_name_;
    no_inline_ = other.no_inline_;
    filters_ = other.filters_;
  }

  // Files may also be named without -i, as operands. Several are read as one.
  Status Open(const Words& operands);

  const Words& paths() const { return paths_; }
  // For messages: the path, if there is only one.
  std::string name() const;
  Reader& reader() const { return *reader_; }
  const Catalog& catalog() const { return reader_->catalog(); }
  const FilterOptions& filters() const { return filters_; }
  bool with_inlined() const { return !no_inline_; }

  // The sampled event that -e names, or else the first.
  KindId event() const { return event_; }
  bool IsEvent(KindId kind) const { return is_event_[Index(kind)]; }

  // The numbers of the snapshots that the filters leave.
  std::vector<uint64_t> ShownSnapshots() const;

  // Visits what passes the filters. It can be done only once.
  enum class Calls : uint8_t { kLeftOut, kMerged };
  void Read(bool show_progress, Calls calls, EventVisitor visitor);

  // Has it given the samples of the wall clock as events, unless -e names another.
  EventVisitor WithWallClock(EventVisitor visitor) const;
  bool has_waits() const { return HasKindOfType(catalog(), kStateType); }
  bool shows_wall_clock() const { return IsWallClock(catalog().kinds[event_]); }
  // The wall clock, if there is one and -e names no other; or else event().
  KindId FullestEvent() const;

  Profile ReadProfile();

  // The same recording, from its start.
  Result<std::unique_ptr<Reader>> Reopen() const;

  // Whether calls were traced. Naming a sampled event, or a CPU, leaves them out.
  bool has_calls() const;
  const CallSelection& calls() const { return calls_; }

  // Whether they were recorded, and are not left out.
  bool has_markers() const;
  bool has_probes() const;
  bool IsMarker(KindId kind) const { return filter_.IsMarker(kind); }
  bool IsProbe(KindId kind) const { return filter_.IsProbe(kind); }

  // If it has neither samples nor calls, what it has: "markers", "probe hits" or both. Else empty.
  std::string_view OnlyHits() const;
  // Whether the stacks of probe hits stand in for samples, each with a weight of 1.
  bool has_only_probe_stacks() const;

  // `user` is the command or option that needs them.
  Status RequireCalls(std::string_view user) const;

  // Gives `use` the means to sum the calls, and shows progress meanwhile.
  template <typename Use>
  auto SumCalls(bool show_progress, Use use) {
    StatusLine line(StatusLine::Place::kAtCursor, kProgressDelayNs);
    CallSums sums(*reader_, calls_, [&](double fraction) {
      if (show_progress) line.ShowProgress("reading", fraction);
    });
    return use(sums);
  }

  // The recording's, and those of reading it.
  GapList gaps() const;
  // For output that has no place for them.
  void PrintGapsToStderr() const;
  // Only what merging the calls had to cut, which is not among the recording's own gaps.
  void PrintMergeGapToStderr() const;

 private:
  std::string_view command_;
  Words paths_;
  std::string event_name_;
  bool no_inline_ = false;
  FilterOptions filters_;
  std::unique_ptr<Reader> reader_;
  EventFilter filter_;
  CallSelection calls_;
  KindId event_{};
  std::vector<bool> is_event_;  // by kind
  Gap merge_gap_;
};

}  // namespace weft
