#include "unit/call_simulator.h"

#include <array>
#include <random>

#include "pairing/call_pairer.h"

namespace weft::testing {
namespace {

constexpr uint32_t kSimulatedCoroutines = 3;
constexpr uint32_t kCoroutineStackSize = 64 << 10;
constexpr uint32_t kStrayFunction = 99;

class Simulator {
 public:
  Simulator(uint32_t seed, SimulatedStacks stacks) : random_(seed), layout_(stacks) {
    // Some main stacks straddle the place where 32 bits wrap around.
    main_top_ = seed % 4 == 0 ? 256 : static_cast<uint32_t>(random_()) & ~15U;
    Enter(1, main_top_);
    if (stacks == SimulatedStacks::kCoroutinesInMain) {
      open_[0].size += kSimulatedCoroutines * kCoroutineStackSize;
    }
  }

  Simulation Run(int actions) {
    while (actions-- > 0) Act();
    Tick();
    result_.end_ns = now_ns_;
    for (const Activation& call : open_) result_.calls[call.id].ending = Ending::kExited;
    for (const auto& calls : suspended_) {
      for (const Activation& call : calls) result_.calls[call.id].ending = Ending::kSuspended;
    }
    return result_;
  }

 private:
  struct Activation {
    size_t id;
    uint32_t stack_pointer;
    uint32_t size;
  };

  uint32_t Below(size_t limit) { return static_cast<uint32_t>(random_() % limit); }
  uint32_t AnyFunction() { return 2 + Below(Simulation::kLibraryCall - 2); }
  uint32_t CalleePlace() const { return open_.back().stack_pointer - open_.back().size; }
  size_t Returnable() const { return open_.size() - std::max<size_t>(coroutine_base_ + 1, 1); }

  void Pass(uint64_t ns) {
    now_ns_ += ns;
    for (const Activation& call : open_) result_.calls[call.id].duration_ns += ns;
  }
  void Tick() { Pass(Below(20) == 0 ? Below(3000) : Below(40)); }
  void Log(uint32_t function, CallEdge edge, uint32_t stack_pointer) {
    result_.events.push_back({now_ns_, CallSite(function, edge), stack_pointer});
  }

  void Enter(uint32_t function, uint32_t stack_pointer, size_t tail_caller = Simulation::kNoCall) {
    Log(function, CallEdge::kEnter, stack_pointer);
    result_.callers.push_back(open_.empty() ? Simulation::kNoCall : open_.back().id);
    result_.tail_callers.push_back(tail_caller);
    result_.calls.push_back({.function = function, .enter_ns = now_ns_, .depth = open_.size()});
    open_.push_back({result_.calls.size() - 1, stack_pointer, 16 * function});
  }

  Activation Leave(Ending ending) {
    const Activation call = open_.back();
    open_.pop_back();
    result_.calls[call.id].ending = ending;
    if (ending != Ending::kUnwound) {
      Log(result_.calls[call.id].function,
          ending == Ending::kTailCall ? CallEdge::kTailCall : CallEdge::kReturn,
          call.stack_pointer);
    }
    return call;
  }

  void Act() {
    Tick();
    const uint32_t dice = Below(100);
    if (dice < 4) return Log(kStrayFunction, CallEdge::kReturn, CalleePlace());
    if (dice < 8) return Signal();
    if (dice < 12) return CallLibrary();
    if (dice < 22 && layout_ != SimulatedStacks::kOne) return coroutine_base_ ? Yield() : Resume();
    if (Returnable() == 0 || (dice < 62 && Returnable() < 30)) {
      return Enter(AnyFunction(), CalleePlace());
    }
    if (dice < 67) return Throw();
    if (dice < 75) return TailCall();
    Leave(Ending::kReturned);
  }

  void Signal() {
    Enter(AnyFunction(), main_top_ + 0x4000'0000);
    Tick();
    Enter(AnyFunction(), CalleePlace());
    ReturnTwice();
  }

  void CallLibrary() {
    Enter(Simulation::kLibraryCall, CalleePlace());
    Tick();
    Enter(AnyFunction(), open_.back().stack_pointer);
    ReturnTwice();
  }

  void ReturnTwice() {
    for (int i = 0; i < 2; ++i) {
      Tick();
      Leave(Ending::kReturned);
    }
  }

  void Throw() {
    for (uint32_t left = 1 + Below(Returnable()); left > 0; --left) Leave(Ending::kUnwound);
    if (Returnable() > 0 && Below(2) == 0) {
      Leave(Ending::kReturned);
    } else {
      Enter(AnyFunction(), CalleePlace());
    }
  }

  void TailCall() {
    const Activation from = Leave(Ending::kTailCall);
    const bool traced = Below(2) == 0;
    Pass(traced ? Below(40) : 2000);
    if (traced) Enter(AnyFunction(), from.stack_pointer, from.id);
  }

  void Resume() {
    Enter(AnyFunction(), CalleePlace());
    Tick();
    coroutine_ = Below(kSimulatedCoroutines);
    coroutine_base_ = open_.size();
    const std::vector<Activation> calls = std::exchange(suspended_[coroutine_], {});
    if (calls.empty()) {
      const uint32_t first_top =
          main_top_ - (layout_ == SimulatedStacks::kCoroutinesInMain ? 8 : 0x2000'0000);
      return Enter(AnyFunction(), first_top - coroutine_ * kCoroutineStackSize);
    }
    open_.insert(open_.end(), calls.begin(), calls.end());
    SeeSwitchBy(yield_is_traced_[coroutine_]);
  }

  void Yield() {
    yield_is_traced_[coroutine_] = Below(2) == 0;
    if (yield_is_traced_[coroutine_]) Enter(AnyFunction(), CalleePlace());
    Tick();
    suspended_[coroutine_].assign(open_.begin() + coroutine_base_, open_.end());
    open_.resize(std::exchange(coroutine_base_, 0));
    SeeSwitchBy(Below(2) == 0);
  }

  void SeeSwitchBy(bool an_exit) {
    if (an_exit) {
      Leave(Ending::kReturned);
    } else {
      Enter(AnyFunction(), CalleePlace());
    }
  }

  std::mt19937 random_;
  SimulatedStacks layout_;
  uint32_t main_top_ = 0;
  uint64_t now_ns_ = 0;
  std::vector<Activation> open_;
  size_t coroutine_base_ = 0;  // in open_, or 0 if none is running
  uint32_t coroutine_ = 0;
  std::array<std::vector<Activation>, kSimulatedCoroutines> suspended_;
  std::array<bool, kSimulatedCoroutines> yield_is_traced_{};
  Simulation result_;
};

}  // namespace

Simulation Simulate(uint32_t seed, SimulatedStacks stacks, int actions) {
  return Simulator(seed, stacks).Run(actions);
}

std::vector<KnownCall> PairAll(const std::vector<CallEvent>& events, uint64_t end_ns) {
  std::vector<KnownCall> calls;
  size_t depth = 0;
  const auto note = [&](const CallStep& step) {
    if (step.kind == StepKind::kEnter || step.kind == StepKind::kUntimed) {
      calls.push_back({.function = step.function, .enter_ns = step.time_ns, .depth = depth});
    } else if (step.kind == StepKind::kExit || step.kind == StepKind::kAbandon) {
      calls.at(step.call - 1).duration_ns = step.duration_ns;
      calls.at(step.call - 1).ending = step.ending;
    }
    depth += step.opens() ? 1 : 0;
    depth -= step.closes() ? 1 : 0;
  };
  CallPairer pairer([](uint32_t function) { return function == Simulation::kLibraryCall; });
  pairer.Add(events, note);
  pairer.Mark(ThreadMark::kExited, end_ns, note);
  return calls;
}

}  // namespace weft::testing
