// Writes what changes in the function itself.
#pragma once

#include <vector>

#include "patch/stub_image.h"
#include "patch/x86_64/body.h"
#include "patch/x86_64/rewrite.h"
#include "patch/x86_64/stub_writer.h"

namespace weft::patch {

struct Island {
  uint64_t address = 0;
  uint32_t stub_offset = 0;  // where its jump goes
};

// `islands` are those that lie in this function, whichever function's hops they serve.
void WriteDoors(const Body& body, const std::vector<Fate>& fates,
                const std::vector<StubLabels>& labels, std::vector<Island> islands,
                StubImage& image);

}  // namespace weft::patch
