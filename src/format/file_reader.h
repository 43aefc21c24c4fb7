#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "format/reader.h"

namespace weft {

// Reads a weft recording. Damage and a missing end are gaps, not errors.
Result<std::unique_ptr<Reader>> OpenRecording(const std::string& path);

}  // namespace weft
