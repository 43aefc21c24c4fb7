// Turns what babeltrace2 prints into the objects of `weft script --json`, to compare the two.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/child.h"

namespace weft::testing {

bool HasBabeltrace();

// Its times are cycles of the trace's clock. Reals have six digits.
std::vector<nlohmann::json> ReadCtfTrace(const std::string& directory, const Launch& launch);

// An object of `weft script --json`, less what the export is documented to leave out or change.
nlohmann::json AsExportedToCtf(nlohmann::json event);

}  // namespace weft::testing
