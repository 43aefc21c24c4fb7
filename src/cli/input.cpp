#include "cli/input.h"

#include <unistd.h>

#include "base/clock.h"
#include "format/file_reader.h"
#include "output/gaps.h"
#include "output/status_line.h"

namespace weft {

void Input::DeclareFile(Options& options) {
  options.Text("-i,--input", "FILE", "the recording (default: weft.data)", path_);
}

void Input::DeclareSelection(Options& options, std::string event_help) {
  options.Text("-e,--event", "EVENT", std::move(event_help), event_name_);
  options.Flag("--no-inline", "count inlined functions as the function that holds them",
               no_inline_);
  filters_.Declare(options);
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
  return Ok();
}

void Input::Read(bool show_progress, const std::function<bool(const Event&)>& visit) {
  StatusLine line(StatusLine::Place::kAtCursor, 300 * kMillisecond);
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

void Input::PrintGapsToStderr() const {
  Printer err(STDERR_FILENO);
  PrintGapsAndFilters(err, reader_->info().gaps.gaps(), RecordingFilters(reader_->info()),
                      GapDetail::kLargestOfEachKind);
}

}  // namespace weft
