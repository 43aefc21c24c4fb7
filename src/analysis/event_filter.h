#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "base/pattern.h"
#include "format/catalog.h"
#include "format/gap.h"

namespace weft {

// An event must pass every kind of filter that is given, and any one value of each.
struct FilterOptions {
  void Declare(Options& options);
  void DeclareForCalls(Options& options);

  // For people, one for each filter in force.
  std::vector<std::string> Describe() const;

  TimeRange time;
  std::vector<int> pids;
  std::vector<int> tids;
  std::vector<int> cpus;
  std::vector<Pattern> threads;
  std::vector<Pattern> functions;
  uint64_t min_time_ns = 0;
  std::optional<uint64_t> depth;
};

// By TaskId.
Result<std::vector<bool>> SelectTasks(const FilterOptions& options, const Catalog& catalog);

// All of FilterOptions but the time, which the Reader applies.
class EventFilter {
 public:
  // Naming something that the recording lacks is an error.
  static Result<EventFilter> Create(const FilterOptions& options, const Catalog& catalog);

  bool Accepts(const Event& event) const;

 private:
  std::vector<bool> tasks_;
  std::vector<bool> stacks_;
  std::vector<int> cpus_;
};

}  // namespace weft
