#include "sample/pfm_events.h"

#include <perfmon/pfmlib_perf_event.h>

namespace weft {
namespace {

bool PfmIsReady() {
  static const bool ready = pfm_initialize() == PFM_SUCCESS;
  return ready;
}

void DescribeEventsOf(const pfm_pmu_info_t& pmu, std::vector<EventDescription>& events) {
  for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
    pfm_event_info_t event{.size = sizeof event};
    if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS) continue;
    const std::string_view name = event.name;
    // Of the generic events, only those of the caches lack a common name.
    if (pmu.type == PFM_PMU_TYPE_OS_GENERIC &&
        (event.equiv == nullptr ||
         !std::string_view(event.equiv).starts_with("PERF_COUNT_HW_CACHE_") ||
         name.starts_with("CACHE-"))) {
      continue;
    }
    std::vector<std::string_view> masks;
    for (int i = 0; i < event.nattrs && event.equiv == nullptr; ++i) {
      pfm_event_attr_info_t attribute{.size = sizeof attribute};
      if (pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &attribute) == PFM_SUCCESS &&
          attribute.type == PFM_ATTR_UMASK) {
        masks.emplace_back(attribute.name);
      }
    }
    std::string description = event.desc;
    if (!masks.empty()) description += fmt::format(" (masks :{})", fmt::join(masks, " :"));
    events.push_back({std::string(name), "libpfm4", std::move(description)});
  }
}

}  // namespace

std::optional<EventSpec> FindPfmEvent(const std::string& name) {
  perf_event_attr attr{};
  pfm_perf_encode_arg_t request{.attr = &attr, .size = sizeof request};
  if (!PfmIsReady() ||
      pfm_get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
                                &request) != PFM_SUCCESS ||
      attr.type == PERF_TYPE_TRACEPOINT) {
    return std::nullopt;
  }
  return EventSpec{.name = name,
                   .type = attr.type,
                   .config = attr.config,
                   .config1 = attr.config1,
                   .config2 = attr.config2,
                   .user = attr.exclude_user == 0,
                   .kernel = attr.exclude_kernel == 0,
                   .precision = static_cast<unsigned>(attr.precise_ip)};
}

std::vector<EventDescription> DescribePfmEvents() {
  std::vector<EventDescription> events;
  for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX && PfmIsReady(); ++id) {
    pfm_pmu_info_t pmu{.size = sizeof pmu};
    // Uncore counters belong to no thread, and cannot be sampled.
    if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(id), &pmu) == PFM_SUCCESS && pmu.is_present != 0 &&
        pmu.type != PFM_PMU_TYPE_UNCORE) {
      DescribeEventsOf(pmu, events);
    }
  }
  return events;
}

}  // namespace weft
