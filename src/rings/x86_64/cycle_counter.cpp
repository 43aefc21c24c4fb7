#include "rings/cycle_counter.h"

#include <cpuid.h>
#include <sys/prctl.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

bool ListsTsc(const std::string& file) {
  const std::string list =
      ReadFile("/sys/devices/system/clocksource/clocksource0/" + file).value_or("");
  const std::vector<std::string_view> names = Split(Trim(list), ' ');
  return std::ranges::find(names, "tsc") != names.end();
}

bool TscIsInvariant() {
  constexpr unsigned kPowerLeaf = 0x80000007;
  constexpr unsigned kInvariant = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(kPowerLeaf, &unused, &unused, &unused, &features) != 0 &&
         (features & kInvariant) != 0;
}

}  // namespace

// The kernel compares the CPUs' counters, and withdraws the clock source if they disagree. A guest
// may prefer its hypervisor's clock, though the counter is sound.
bool CycleCounterIsTrustworthy() {
  int access = PR_TSC_ENABLE;
  prctl(PR_GET_TSC, &access);
  return access == PR_TSC_ENABLE && (ListsTsc("current_clocksource") ||
                                     (ListsTsc("available_clocksource") && TscIsInvariant()));
}

uint64_t ReadCycleCounter() {
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
}

}  // namespace weft
