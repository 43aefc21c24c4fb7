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
  WEFT_ASSIGN(filter_, EventFilter::Create(filters_, catalog()));
  reader_->Restrict(filters_.time);
  if (has_calls()) {
    WEFT_ASSIGN(calls_, CallSelection::Create(filters_, *reader_));
  } else if (event_ == KindId{} && !filters_.cpus.empty() && WereCallsTraced(*reader_)) {
    return Failure(
        "calls are recorded without their CPU; leave out --cpu, or record with --sample");
  }
  if (filters_.depth) return RequireCalls("--depth");
  return filters_.min_time_ns > 0 ? RequireCalls("--min-time") : Ok();
}

bool Input::has_calls() const {
  return WereCallsTraced(*reader_) && event_name_.empty() && filters_.cpus.empty();
}

Status Input::RequireCalls(std::string_view user) const {
  if (has_calls()) return Ok();
  if (WereCallsTraced(*reader_)) {
    return Misuse("{} is for calls, and --event and --cpu are for samples; leave one out", user);
  }
  return Failure("{} needs calls, and {} has none; trace them with weft record --calls", user,
                 path_);
}

void Input::Read(bool show_progress, const std::function<bool(const Event&)>& visit) {
  StatusLine line(StatusLine::Place::kAtCursor, kProgressDelayNs);
  uint64_t count = 0;
  while (const Event* event = reader_->Next()) {
    if (show_progress && ++count % 4096 == 0) line.ShowProgress("reading", reader_->FractionRead());
    const bool wanted = (event_name_.empty() || event->kind == event_) && filter_.Accepts(*event);
    if (wanted && !visit(*event)) return;
  }
}

Profile Input::ReadProfile() {
  Profile profile;
  Read(true, [&](const Event& event) {
    if (event.kind == event_) profile.Add(event);
    return true;
  });
  return profile;
}

void Input::PrintGapsToStderr(const Gap& another) const {
  GapList gaps = reader_->info().gaps;
  gaps.Add(another);
  Printer err(STDERR_FILENO);
  PrintGapsAndFilters(err, gaps.gaps(), RecordingFilters(reader_->info()),
                      GapDetail::kLargestOfEachKind);
}

}  // namespace weft
