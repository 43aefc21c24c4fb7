// Resolves --probe and --args in one module, from its file alone.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "expr/fetch_program.h"
#include "patch/patch_plan.h"
#include "probe/trap_site.h"

namespace weft {

// A probe that a jump leads to.
struct StubSite {
  ValueSite site;                    // with no number yet
  Fetch fetch;                       // less what the site has taken
  EventKind kind;                    // with no type, if the site only saves registers for others
  std::optional<uint32_t> function;  // whose calls it belongs to, for --args
  bool is_conditional = false;
};

struct ModuleSites {
  std::vector<StubSite> stubs;
  std::vector<TrapSite> traps;
  std::vector<Gap> gaps;
};

// What planning has shown to have no room.
struct Obstacles {
  std::map<uint64_t, std::string> addresses;  // with the reasons
  std::set<uint64_t> entries;                 // at which no register can be saved
  Trap::Kind trap = Trap::Kind::kBreakpoint;  // to use instead
};

struct FunctionWithArgs {
  uint32_t index = 0;
  uint64_t address = 0;
  uint64_t offset = 0;
  std::string name;
  const ArgsSpec* spec = nullptr;
};

class ModuleProbes {
 public:
  ModuleProbes(const ProbeOptions& options, ProbedModule& module, bool is_executable,
               PlaceFinder::Exits exits)
      : options_(options), places_(module, is_executable, std::move(exits), options.all_copies) {}

  // First. The result is by probe.
  Status FindPlaces();
  const std::vector<FoundPlace>& found() const { return found_; }

  // All of them, or none.
  Result<ModuleSites> Resolve(const std::vector<FunctionWithArgs>& functions,
                              const Obstacles& obstacles);

 private:
  Status AddProbe(const ProbeSpec& probe, const FoundPlace& found);
  Status AddArgs(const FunctionWithArgs& function);
  Status AddCallValues(const FunctionWithArgs& function, const ValueList& list,
                       const std::vector<Spot>& spots);
  bool AddStub(const Spot& spot, HitRequest request, StubSite site);
  void AddSavers();

  const ProbeOptions& options_;
  PlaceFinder places_;
  std::vector<FoundPlace> found_;

  // Of the present Resolve.
  const Obstacles* obstacles_ = nullptr;
  ModuleSites sites_;
  std::map<uint64_t, std::set<unsigned>> saved_;  // registers, by their functions' entries
  std::vector<std::string> without_source_;
};

}  // namespace weft
