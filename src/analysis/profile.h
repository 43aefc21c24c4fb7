#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "format/catalog.h"

namespace weft {

struct Cost {
  uint64_t weight = 0;  // the sum of the samples' periods
  uint64_t samples = 0;

  Cost& operator+=(const Cost& other) {
    weight += other.weight;
    samples += other.samples;
    return *this;
  }
  auto operator<=>(const Cost&) const = default;
};

// The samples of one event, summed. Its size follows distinct stacks, not samples.
struct Profile {
  void Add(const Event& sample) { Add(sample, SampleWeight(sample)); }
  void Add(const Event& event, uint64_t weight);

  Cost total;
  absl::flat_hash_map<std::pair<TaskId, StackId>, Cost> by_task_and_stack;
  std::map<uint32_t, Cost> by_cpu;
};

// The sampled event of that name, or the first if `name` is empty. Zero if there is none at all.
Result<KindId> FindSampledEvent(const Catalog& catalog, const std::string& name);

}  // namespace weft
