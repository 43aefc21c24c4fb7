#include "trace/live_setup.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "inject/access.h"
#include "inject/earlier_runtime.h"
#include "inject/module_table.h"
#include "inject/thread_places.h"
#include "inject/unknown_filters.h"
#include "trace/stub_mapping.h"

namespace weft {
namespace {

// For each module, so that going back and forth between a few choices maps nothing.
constexpr size_t kMostSpareStubs = 4;

// The rings of earlier recordings were all mapped before `map` was read.
Status CheckRingRegisters(const StoppedThreads& threads, const MemoryMap& map) {
  for (const StoppedThread& thread : threads) {
    const uint64_t address = RingRegisterOf(thread.registers);
    const MappedRange* range = map.Find(address);
    if (address != 0 && (range == nullptr || !IsTraceArea(*range))) {
      return Failure("it uses the register %gs, which weft needs; use --sample on it");
    }
  }
  return Ok();
}

class LiveSetup {
 public:
  // `map` was read just before the stop.
  LiveSetup(RunningProcess& process, StoppedThreads& threads, const MemoryMap& map)
      : process_(process), threads_(threads), map_(map), room_(map) {}

  // Before the host's stack is written to.
  void FindPlaces(LiveMap& live_map) {
    if (process_.runtime) places_.emplace(threads_, process_.memory, live_map, process_.Vdso());
  }

  // A signal handler can hold a thread within an event of the last recording. It must not finish
  // that through its ring register, which is about to point elsewhere.
  Status DropOldEvents() {
    if (!places_ || !process_.runtime) return Ok();
    const RuntimePlace runtime = *process_.runtime;
    return places_->Move([&](uint64_t place, bool /*after_system_call*/) {
      return runtime.base + runtime.image->PastEvent(place - runtime.base);
    });
  }

  Status TakeHost(const SeccompFilters* filters, HiddenCode& hidden) {
    WEFT_ASSIGN(caller_,
                RemoteCaller::Create(*BestHost(threads_).tracee, process_.memory, filters));
    hidden.AddDetour(process_.pid, caller_->detour(), DetourCode().size());
    return Ok();
  }

  // A thread that is deeper in the runtime will yet write to its old ring, by the new ring size.
  Result<InstalledRuntime> StartRecording(RuntimeChoices choices, const SeccompFilters* filters) {
    const bool is_in_use = process_.runtime && MayReach(process_.runtime->code());
    if (is_in_use) {
      const auto earlier = ReadSettings(process_.memory, *process_.runtime);
      if (earlier && earlier->area != 0) choices.shape.ring_size = earlier->shape.ring_size;
    }
    WEFT_TRY(CheckCycleCounter());
    const bool had_runtime = process_.runtime.has_value();
    if (!had_runtime) {
      WEFT_ASSIGN(process_.runtime, MapRuntime(*caller_, process_.memory, choices));
      room_.Occupy({process_.runtime->base, process_.runtime->base + kRuntimeSize});
    }
    Result<InstalledRuntime> started =
        StartRuntime(*caller_, process_.memory, *process_.runtime, choices, filters);
    if (!started.ok() && !had_runtime) {
      Unmap({process_.runtime->base, process_.runtime->base + kRuntimeSize});
    }
    WEFT_ASSIGN(InstalledRuntime runtime, std::move(started));
    const AreaShape& shape = runtime.area->shape();
    room_.Occupy(
        {runtime.area_address, runtime.area_address + shape.RingOffset(shape.mapped_rings)});
    WEFT_TRY(SetLoaderState(process_.memory, runtime.place, process_.loader_state));
    for (StoppedThread& thread : threads_) {
      runtime.Equip(thread.registers);
      if (!thread.tracee->SetRegisters(thread.registers)) return ProcessHasEnded();
    }
    runtime.Equip(caller_->registers());
    if (had_runtime && !is_in_use) {
      for (const AddressRange area : TraceAreaRanges(map_)) Unmap(area);
    }
    return runtime;
  }

  void MapStubs(std::vector<StubWish>& wishes, RuntimePlace runtime) {
    ModuleTable table(process_.memory, runtime);
    FreeStubs(table, 0, 1);  // of libraries that were unloaded with no recorder there
    StoppedHost host(*caller_);
    for (StubWish& wish : wishes) {
      FreeStubs(table, wish.module->key, kMostSpareStubs);
      const Result<ModuleEntry> entry =
          MapStubsOf(*wish.module, *wish.plan, host, room_, caller_->tid());
      wish.table_index = entry.ok() ? table.Add(*entry) : entry.status();
    }
  }

 private:
  // The vdso's clock reads it too. Threads inherit the setting, so one answers for all.
  Status CheckCycleCounter() {
    const uint64_t answer = caller_->spare_word();
    if (caller_->Call("prctl", {SYS_prctl, {PR_GET_TSC, answer}}).ok() &&
        process_.memory.ReadValue<int>(answer) == PR_TSC_SIGSEGV) {
      return Failure("it has turned off the cycle counter, which weft needs; use --sample on it");
    }
    return Ok();
  }

  bool MayReach(AddressRange code) const {
    return places_ && process_.runtime && places_->MayReach(code, process_.runtime->code());
  }

  bool Unmap(AddressRange range) {
    return caller_->Call("munmap", {SYS_munmap, {range.start, range.end - range.start}}).ok();
  }

  // All of a module's spare ones or none, as any of them may lead to another.
  void FreeStubs(ModuleTable& table, uint64_t key, size_t from_count) {
    std::vector<size_t> spare;
    for (size_t i = 0; i < table.entries().size(); ++i) {
      const ModuleEntry& entry = table.entries()[i];
      if (entry.key != key || entry.stub_size == 0 || entry.is_patched != 0) continue;
      if (MayReach(StubsOf(entry))) return;
      spare.push_back(i);
    }
    for (size_t i = 0; spare.size() >= from_count && i < spare.size(); ++i) {
      const AddressRange stubs = StubsOf(table.entries()[spare[i]]);
      if (table.Set(spare[i], {}).ok()) Unmap(stubs);
    }
  }

  RunningProcess& process_;
  StoppedThreads& threads_;
  const MemoryMap& map_;
  StubRoom room_;
  std::optional<ThreadPlaces> places_;
  std::unique_ptr<RemoteCaller> caller_;
};

}  // namespace

Result<std::optional<InstalledRuntime>> SetUpRunning(RunningProcess& process,
                                                     const RuntimeChoices* choices,
                                                     std::vector<StubWish>& wishes,
                                                     HiddenCode& hidden,
                                                     std::vector<StopTime>& stops) {
  UnknownFilters unknown;
  std::unique_ptr<SeccompFilters> filters;
  if (choices != nullptr) {
    WEFT_ASSIGN(unknown, UnknownFilters::Survey(process.pid));
  }
  std::optional<InstalledRuntime> installed;
  const MemoryMap map = MemoryMap::Of(RunningThread(process.pid).value_or(process.tid));
  LiveMap live_map(process.tid);
  const auto set_up = [&](StoppedThreads& threads) {
    if (process.memory.IsGone()) return KeepsChanging();
    LiveSetup setup(process, threads, map);
    setup.FindPlaces(live_map);
    if (choices != nullptr) {
      WEFT_TRY(CheckRingRegisters(threads, map));
      WEFT_TRY(setup.DropOldEvents());
      WEFT_ASSIGN(filters, unknown.Copy(threads));
    } else if (process.runtime) {
      filters = ReadSeccompFilters(process.memory, *process.runtime);
    }
    WEFT_TRY(setup.TakeHost(filters.get(), hidden));
    if (choices != nullptr) {
      WEFT_ASSIGN(installed, setup.StartRecording(*choices, filters.get()));
    }
    if (process.runtime && !wishes.empty()) setup.MapStubs(wishes, *process.runtime);
    return Ok();
  };
  WEFT_TRY(WhileStopped(process.pid, stops, set_up));
  return installed;
}

}  // namespace weft
