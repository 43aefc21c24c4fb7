#pragma once

#include <cstdint>
#include <vector>

namespace weft {

// The addresses of the descriptors of restartable sequences in the module that holds `place`.
// librseq and TCMalloc keep them in a section of their own, for debuggers.
std::vector<uint64_t> ListedSequences(int tid, uint64_t place);

}  // namespace weft
