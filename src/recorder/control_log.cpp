#include "recorder/control_log.h"

#include <array>

#include "base/clock.h"
#include "format/standard_kinds.h"

namespace weft {

void ControlLog::Stopped(uint64_t time_ns) {
  stopped_since_ns_ = time_ns;
  Write(ControlKind("stop"), time_ns);
}

void ControlLog::Started(uint64_t time_ns) {
  NoteStopUntil(time_ns);
  stopped_since_ns_.reset();
  Write(ControlKind("start"), time_ns);
}

void ControlLog::Changed(const Change& change, uint64_t time_ns) {
  Write(ControlKind(change.enables ? "enable" : "disable", {{change.subject, FieldType::kString}}),
        time_ns, std::array<Value, 1>{change.pattern.text()});
}

void ControlLog::NoteStopUntil(uint64_t time_ns) {
  if (!stopped_since_ns_ || time_ns <= *stopped_since_ns_) return;
  const TimeRange time{std::exchange(*stopped_since_ns_, time_ns), time_ns};
  const auto total_ms = [this] { return (stopped_ns_ + kMillisecond - 1) / kMillisecond; };
  const uint64_t noted_ms = total_ms();
  stopped_ns_ += time.to_ns - time.from_ns;
  sink_.NoteGap({.kind = gap_kind::kStopped,
                 .count = total_ms() - noted_ms,
                 .detail = "ms in which the recording was stopped, by weft ctl or --paused",
                 .remedy = "run weft ctl PID start sooner; weft script shows each stop and start",
                 .time = time});
}

void ControlLog::Write(EventKind kind, uint64_t time_ns, std::span<const Value> values) {
  KindId& id = kinds_[{kind.name, kind.fields.empty() ? "" : kind.fields.front().name}];
  if (id == KindId{}) id = sink_.definitions().AddKind(std::move(kind));
  sink_.Write({.time_ns = time_ns, .kind = id, .values = values});
}

}  // namespace weft
