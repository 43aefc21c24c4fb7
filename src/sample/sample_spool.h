#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/unique_fd.h"
#include "format/sink.h"
#include "sample/placed_sample.h"

namespace weft {

// Where samples wait for --lazy-conversion. Raw stacks hold the program's secrets, so the file has
// no name, and goes with the recorder however that ends.
class SampleSpool {
 public:
  static Result<std::unique_ptr<SampleSpool>> Create(uint64_t size_limit);

  // A sample that does not fit is dropped, and noted as a gap.
  void Add(const PlacedSample& sample, Sink& sink);

  void Replay(const std::function<void(PlacedSample&)>& consume, Sink& sink,
              const Progress& progress);

  // The time of the first sample that it holds.
  uint64_t first_ns() const { return first_ns_; }

 private:
  struct Block {
    size_t size = 0;
    uint64_t samples = 0;
    TimeRange time;
  };

  void WriteBlock(Sink& sink);
  PlacedSample ReadSample(ByteCursor& in) const;

  UniqueFd fd_;
  std::string directory_;
  uint64_t room_ = 0;
  uint64_t first_ns_ = UINT64_MAX;
  std::string write_error_;
  ByteWriter pending_bytes_;
  Block pending_;
  std::vector<Block> written_;
  std::vector<std::shared_ptr<const CodeMap>> code_maps_;
  absl::flat_hash_map<const CodeMap*, size_t> code_map_numbers_;
};

}  // namespace weft
