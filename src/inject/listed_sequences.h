#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft {

// The descriptors of restartable sequences, which librseq and TCMalloc keep in a section of their
// own, for debuggers. Each module is read once, so this must not outlive a stop of the process.
class ListedSequences {
 public:
  // Their addresses, for the module that holds `place`. Valid until the next call.
  std::span<const uint64_t> Around(int tid, uint64_t place);

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    std::vector<uint64_t> sequences;
  };

  std::vector<Range> ranges_;
};

}  // namespace weft
