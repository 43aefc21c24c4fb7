#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>

#include "format/sink.h"
#include "symbols/code_context.h"
#include "trace/module_plans.h"
#include "trace/outbox.h"

namespace weft {

// Gives blocks their tasks and frames, so that only what has run is named and stored.
class CallWriter {
 public:
  CallWriter(Sink& sink, CodeContext& code, const ModulePlans& plans)
      : sink_(sink), code_(code), plans_(plans) {}

  void Write(const ThreadBlock& block);
  void Write(const ProcessPause& pause);
  uint64_t calls() const { return calls_; }

 private:
  TaskId TaskOf(TracedThread& thread, const std::string& name);
  FrameId FrameOf(uint32_t function);
  void Name(FrameId frame, const std::string& symbol);
  FrameId LibraryCallFrame(const std::string& symbol);

  Sink& sink_;
  CodeContext& code_;
  const ModulePlans& plans_;
  absl::flat_hash_map<uint32_t, FrameId> frames_;
  absl::flat_hash_map<const NumberedModule*, ModuleHandle> modules_;
  ModuleId library_calls_{};
  absl::flat_hash_map<std::string, FrameId> library_call_frames_;
  absl::flat_hash_map<std::string, KindId> pause_kinds_;
  uint64_t calls_ = 0;
};

}  // namespace weft
