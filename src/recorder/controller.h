// Does what weft ctl asks, on the recorder's main thread. docs/control.md has the replies' keys.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "control/reply.h"
#include "control/request.h"
#include "format/file_writer.h"
#include "recorder/control_log.h"
#include "recorder/source_set.h"

namespace weft {

class Controller {
 public:
  Controller(Target target, std::string output_path, uint64_t start_ns, SourceSet& sources,
             FileWriter& writer, ControlLog& log);

  // A change is in force when this returns.
  Result<ControlReply> Handle(const ControlRequest& request);

 private:
  Status TellStatus(const ControlRequest& request, ControlReply& reply);
  Status List(const ControlRequest& request, ControlReply& reply);
  Status StartOrStop(const ControlRequest& request, ControlReply& reply);
  Status EnableOrDisable(const ControlRequest& request, ControlReply& reply);
  Status TellIfCovered(const ControlRequest& request, ControlReply& reply);

  Status Apply(Source& source, std::span<const Change> changes);
  Status BringIn(Source& source);
  Source* SourceOf(std::string_view subject) const;
  void TellRefusals(size_t known_gaps, ControlReply& reply) const;

  Target target_;
  std::string output_path_;
  uint64_t start_ns_;
  SourceSet& sources_;
  FileWriter& writer_;
  ControlLog& log_;
};

}  // namespace weft
