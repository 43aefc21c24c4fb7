#include "cli/input.h"

#include <unistd.h>

#include "format/file_reader.h"
#include "output/gaps.h"

namespace weft {
namespace {

bool WereCallsTraced(const Reader& reader) {
  return FindCallKind(reader.catalog()) != KindId{} || !reader.call_tracks().empty();
}

}  // namespace

void Input::DeclareFile(Options& options) {
  options.Text("-i,--input", "FILE", "the recording (default: weft.data)", path_);
}

void Input::DeclareSampleOptions(Options& options, std::string event_help) {
  options.Text("-e,--event", "EVENT", std::move(event_help), event_name_);
  options.Flag("--no-inline", "count inlined functions as the function that holds them",
               no_inline_);
}

void Input::DeclareFilters(Options& options, Filters filters) {
  filters_.Declare(options);
  if (filters == Filters::kAlsoDepthAndDuration) filters_.DeclareForCalls(options);
  options.Heading("Help");
}

Status Input::Open(const Words& operands) {
  if (!operands.empty() && !path_.empty()) {
    return Misuse("both {} and {} are named as the recording; give one", path_, operands.front());
  }
  if (path_.empty()) path_ = operands.empty() ? std::string(kDefaultRecording) : operands.front();
  WEFT_ASSIGN(reader_, OpenRecording(path_));
  WEFT_ASSIGN(event_, FindSampledEvent(catalog(), event_name_));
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

Result<std::unique_ptr<Reader>> Input::Reopen() const { return OpenRecording(path_); }

Status Input::RequireCalls(std::string_view user) const {
  if (has_calls()) return Ok();
  if (WereCallsTraced(*reader_)) {
    return Misuse("{} is for calls, and --event and --cpu are for samples; leave one out", user);
  }
  return Failure("{} needs calls, and {} has none; trace them with weft record --calls", user,
                 path_);
}

void Input::Read(bool show_progress, Calls calls, EventVisitor visitor) {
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
    if (listed.event.kind == event_) profile.Add(listed.event);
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

void Input::PrintGapsToStderr() const {
  GapList gaps = reader_->info().gaps;
  gaps.Add(merge_gap_);
  Printer err(STDERR_FILENO);
  PrintGapsAndFilters(err, gaps.gaps(), RecordingFilters(reader_->info()),
                      GapDetail::kLargestOfEachKind);
}

}  // namespace weft
