#pragma once

#include "marker/marker.h"
#include "patch/patch_plan.h"

namespace weft {

// Numbers the markers that are patched, and knows what their events hold. For any thread.
class MarkerTable {
 public:
  // What a plan needs for that site. Equal markers get the same number each time.
  ValueSite Enrol(const MarkerSite& site);
};

}  // namespace weft
