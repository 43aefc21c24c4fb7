#pragma once

#include <cstdlib>

namespace weft::testing {

// That of scripts/test-guest, which the tests may change at will, and which may be emulated.
inline bool IsInGuest() { return std::getenv("WEFT_TEST_GUEST") != nullptr; }

}  // namespace weft::testing
