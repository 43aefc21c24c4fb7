#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

namespace weft::testing {

// With a fixed seed, unless RC_PARAMS gives another.
template <typename Property>
void CheckProperty(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=100", 0);
  EXPECT_TRUE(rc::check(property));
}

}  // namespace weft::testing
