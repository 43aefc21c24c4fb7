#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "marker/marker.h"
#include "patch/patch_plan.h"
#include "probe/module_probes.h"
#include "trace/value_layout.h"

namespace weft {

// Numbers the markers and probes that are patched, and knows what their events hold. For any
// thread.
class SiteTable {
 public:
  // What a plan needs for that site. Equal markers get the same number each time.
  ValueSite Enrol(const MarkerSite& site, std::string_view module_path = {});
  ValueSite Enrol(const StubSite& stub);

  // Null for a number that no site has. The result lives as long as this object.
  const ValueLayout* LayoutOf(uint32_t number) const;

 private:
  uint32_t NumberOf(ValueLayout layout);

  mutable std::mutex mutex_;
  std::deque<ValueLayout> layouts_;  // by number, less one
  std::map<std::string, uint32_t> numbers_;
};

}  // namespace weft
