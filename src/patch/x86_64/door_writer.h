// Writes what changes in the function itself.
#pragma once

#include <vector>

#include "patch/stub_image.h"
#include "patch/x86_64/body.h"
#include "patch/x86_64/rewrite.h"
#include "patch/x86_64/stub_writer.h"

namespace weft::patch {

void WriteDoors(const Body& body, const std::vector<Fate>& fates,
                const std::vector<StubLabels>& labels, StubImage& image);

}  // namespace weft::patch
