// Writes each change by weft ctl as an event, and the time spent stopped as a gap.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "format/sink.h"
#include "source/source.h"

namespace weft {

class ControlLog {
 public:
  explicit ControlLog(Sink& sink) : sink_(sink) {}

  void Stopped(uint64_t time_ns);
  void Started(uint64_t time_ns);
  void Changed(const Change& change, uint64_t time_ns);

  // Before each flush, so that a recorder that is killed while stopped has said so.
  void NoteStopUntil(uint64_t time_ns);

  bool is_stopped() const { return stopped_since_ns_.has_value(); }
  uint64_t stopped_ns() const { return stopped_ns_; }

 private:
  void Write(EventKind kind, uint64_t time_ns, std::span<const Value> values = {});

  Sink& sink_;
  std::map<std::pair<std::string, std::string>, KindId> kinds_;
  std::optional<uint64_t> stopped_since_ns_;  // or since it was last noted
  uint64_t stopped_ns_ = 0;
};

}  // namespace weft
