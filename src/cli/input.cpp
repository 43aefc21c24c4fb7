#include "cli/input.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "analysis/snapshot_choice.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "format/merged_reader.h"
#include "import/open_input.h"
#include "output/gaps.h"

namespace weft {
namespace {

bool WereCallsTraced(const Reader& reader) {
  return FindCallKind(reader.catalog()) != KindId{} || !reader.call_tracks().empty();
}

// With --rotate, the recorder writes PATH.000001 and so on, and never PATH itself.
Status CheckForSeriesInstead(const std::string& path, std::string_view command) {
  if (std::error_code error; std::filesystem::exists(path, error) || error) return Ok();
  const std::string stem = std::string(BaseName(path)) + '.';
  std::vector<std::string> parts;
  bool has_others = false;
  for (const std::string& name : ListDirectory(DirectoryName(path))) {
    if (!name.starts_with(stem)) continue;
    const std::string number = name.substr(stem.size());
    if (number.size() >= 6 && ParseInteger<uint64_t>(number)) {
      parts.push_back(number);
    } else {
      has_others = true;
    }
  }
  if (parts.empty()) return Ok();
  return Failure("{0} does not exist, but {0}.{1}{2} from --rotate; use: weft {3} {4}.{5}", path,
                 std::ranges::min(parts),
                 parts.size() > 1 ? fmt::format(" and {} more do,", parts.size() - 1) : " does,",
                 command, ShellWords({path}), has_others ? "[0-9]*" : "*");
}

}  // namespace

void Input::DeclareFile(Options& options) {
  options.Add("-i,--input", "FILE",
              "a recording (default: weft.data), perf.data, perf's text, or -; several are merged",
              [this](std::string_view path) {
                paths_.emplace_back(path);
                return path.empty() ? Misuse("the value is empty; give one") : Ok();
              });
}

void Input::DeclareSampleOptions(Options& options, std::string event_help) {
  options.Text("-e,--event", "EVENT", std::move(event_help), event_name_);
  options.Add("--wall-clock", "", "-e wall-clock: running and waiting, after record --off-cpu",
              [this](std::string_view) {
                event_name_ = kWallClockEvent;
                return Ok();
              });
  options.Flag("--no-inline", "count inlined functions as the function that holds them",
               no_inline_);
}

void Input::DeclareFilters(Options& options, Filters filters, const char* cpu_option) {
  filters_.Declare(options, cpu_option);
  if (filters == Filters::kAlsoDepthAndDuration) filters_.DeclareForCalls(options);
  options.Heading("Help");
}

Status Input::Open(const Words& operands) {
  paths_.insert(paths_.end(), operands.begin(), operands.end());
  if (paths_.empty()) paths_.emplace_back(kDefaultRecording);
  for (const std::string& path : paths_) WEFT_TRY(CheckForSeriesInstead(path, command_));
  if (paths_.size() > 1) RaiseDescriptorLimit();
  WEFT_ASSIGN(reader_, Reopen());
  WEFT_TRY(ChooseSnapshot(reader_->info(), filters_));
  if (filters_.snapshot) reader_ = WithGapsOfSnapshot(std::move(reader_), filters_.snapshot_time);
  WEFT_ASSIGN(event_, FindSampledEvent(catalog(), event_name_));
  for (uint32_t id = 0; id < catalog().kinds.size(); ++id) {
    is_event_.push_back(IsSameEvent(catalog(), KindId{id}, event_));
  }
  if (!OnlyHits().empty() && !has_only_probe_stacks() && !filters_.functions.empty()) {
    WEFT_TRY(RequireCalls("--function"));
  }
  WEFT_ASSIGN(filter_, EventFilter::Create(filters_, catalog(),
                                           event_name_.empty() ? KindId{} : event_, has_calls()));
  if (has_calls()) {
    WEFT_ASSIGN(calls_, CallSelection::Create(filters_, *reader_));
  } else if (event_ == KindId{} && !filters_.cpus.empty() && !has_probes()) {
    return Failure("{} are recorded without their CPU; leave out --cpu, or record with --sample",
                   WereCallsTraced(*reader_) ? "calls" : "markers");
  }
  if (filters_.depth) return RequireCalls("--depth");
  return filters_.min_time_ns > 0 ? RequireCalls("--min-time") : Ok();
}

std::string Input::name() const {
  return paths_.size() == 1 ? paths_.front() : "the set of " + Plural(paths_.size(), "file");
}

std::vector<uint64_t> Input::ShownSnapshots() const {
  return weft::ShownSnapshots(reader_->info(), filters_);
}

bool Input::has_calls() const {
  return WereCallsTraced(*reader_) && event_name_.empty() && filters_.cpus.empty();
}

bool Input::has_markers() const {
  return HasKindOfType(catalog(), kMarkerType) && event_name_.empty() && filters_.cpus.empty() &&
         !filters_.no_markers;
}

bool Input::has_probes() const {
  return HasKindOfType(catalog(), kProbeType) && event_name_.empty() && !filters_.no_probes;
}

std::string_view Input::OnlyHits() const {
  if (event_ != KindId{} || WereCallsTraced(*reader_)) return "";
  const bool markers = HasKindOfType(catalog(), kMarkerType);
  if (!HasKindOfType(catalog(), kProbeType)) return markers ? "markers" : "";
  return markers ? "markers and probe hits" : "probe hits";
}

bool Input::has_only_probe_stacks() const {
  return !OnlyHits().empty() && HasKindOfType(catalog(), kProbeType) &&
         catalog().stacks.size() > Index(kTruncatedStack) + 1;
}

Result<std::unique_ptr<Reader>> Input::Reopen() const {
  return OpenMerged(paths_, OpenInput, filters_.snapshot);
}

Status Input::RequireCalls(std::string_view user) const {
  if (has_calls()) return Ok();
  if (WereCallsTraced(*reader_)) {
    return Misuse("{} is for calls, and --event and --cpu are for samples; leave one out", user);
  }
  return Failure("{} needs calls, and {} has none; trace them with weft record --calls", user,
                 name());
}

EventVisitor Input::WithWallClock(EventVisitor visitor) const {
  if (visitor.event && (event_name_.empty() || shows_wall_clock())) {
    visitor.wall_clock = [add = visitor.event](const Event& sample) { add({sample}); };
  }
  return visitor;
}

KindId Input::FullestEvent() const {
  if (!event_name_.empty()) return event_;
  return FindSampledEvent(catalog(), std::string(kWallClockEvent)).value_or(event_);
}

void Input::Read(bool show_progress, Calls calls, EventVisitor visitor) {
  if (shows_wall_clock() && !visitor.wall_clock) visitor = WithWallClock(std::move(visitor));
  StatusLine line(StatusLine::Place::kAtCursor, kProgressDelayNs);
  visitor.go_on = [&, go_on = visitor.go_on](double fraction) {
    if (show_progress) line.ShowProgress("reading", fraction);
    return !go_on || go_on(fraction);
  };
  const bool merges = calls == Calls::kMerged && has_calls();
  const auto reopen = [&] { return Reopen().value_or(nullptr); };
  merge_gap_ = WalkEvents(*reader_, reopen, filter_, merges ? &calls_ : nullptr, visitor);
}

Profile Input::ReadProfile() {
  Profile profile;
  const bool of_probes = has_only_probe_stacks();
  const auto add = [&](const ListedEvent& listed) {
    if (IsEvent(listed.event.kind)) profile.Add(listed.event);
    if (of_probes && IsProbe(listed.event.kind)) profile.Add(listed.event, 1);
  };
  Read(true, Calls::kLeftOut, {.event = add, .pairs_spans = false});
  return profile;
}

void Input::PrintMergeGapToStderr() const {
  if (merge_gap_.count == 0) return;
  Printer err(STDERR_FILENO);
  PrintGapsAndFilters(err, {merge_gap_}, {}, GapDetail::kAll);
}

GapList Input::gaps() const {
  GapList gaps = reader_->info().gaps;
  gaps.Add(merge_gap_);
  return gaps;
}

void Input::PrintGapsToStderr() const {
  Printer err(STDERR_FILENO);
  PrintGapsAndFilters(err, gaps().gaps(), RecordingFilters(reader_->info()),
                      GapDetail::kLargestOfEachKind);
}

}  // namespace weft
