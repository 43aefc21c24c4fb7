// Decides, for one module, which probes get a jump and which a trap.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "probe/module_probes.h"
#include "trace/site_table.h"

namespace weft {

struct SettledProbes {
  struct Stub {
    ValueSite site;
    std::optional<uint32_t> function;  // whose calls it belongs to
    std::string name;                  // empty if it only saves registers
    bool is_conditional = false;
  };

  bool empty() const { return stubs.empty() && traps.empty(); }

  // Those that go with these sorted functions. Returns the stub of each value that it adds.
  std::vector<size_t> AddTo(PatchRequest& request, const std::vector<uint32_t>& functions) const;

  Status status;  // if it is a failure, the module has no probe at all
  std::vector<Stub> stubs;
  std::vector<TrapSite> traps;
  std::vector<Gap> gaps;
  // By probe.
  std::vector<bool> matches;
  std::vector<Status> near_misses;
};

struct ProbeSubject {
  std::shared_ptr<const Binary> binary;
  bool is_executable = false;
  std::vector<FunctionWithArgs> functions;
  std::function<Result<Planner*>()> planner;
  // Plans with these probes, and gives the refusals, by their indexes among the stubs.
  std::function<std::vector<Refusal>(const SettledProbes&)> try_plan;
};

SettledProbes SettleProbes(const ProbeOptions& options, const ProbeSubject& subject,
                           SiteTable& table);

}  // namespace weft
