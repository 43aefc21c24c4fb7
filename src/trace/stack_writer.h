// Unwinds the stacks that came with probes' hits, and writes those hits.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <string>

#include "sample/stack_converter.h"
#include "symbols/code_context.h"
#include "trace/outbox.h"
#include "trace/site_table.h"

namespace weft {

class StackWriter {
 public:
  StackWriter(Sink& sink, CodeContext& code, const SiteTable& sites);

  // Returns how many hits there were.
  uint64_t Write(TracedThread& thread, const StackedHits& block,
                 const std::function<KindId(uint32_t)>& kind_of);

 private:
  void Learn(TracedProcess& process, const ProgramCode& program, uint64_t time_ns);

  Sink& sink_;
  CodeContext& code_;
  const SiteTable& sites_;
  StackConverter converter_;
  absl::flat_hash_map<const PlannedModule*, ModuleHandle> modules_;
  std::string data_;
  HitValues values_;
};

}  // namespace weft
