// The traps that stand in for jumps, in each process that loads a module which needs some.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "probe/trap_set.h"
#include "trace/loaded_modules.h"
#include "trace/program_code.h"

namespace weft {

// Arm is for any thread but the recorder's main one, which does the work, and all the rest.
class TrapKeeper {
 public:
  TrapKeeper(Sink& sink, CodeContext& code, Outbox& outbox, bool with_stacks,
             std::vector<int> only_threads)
      : sink_(sink),
        code_(code),
        outbox_(outbox),
        with_stacks_(with_stacks),
        only_threads_(std::move(only_threads)) {}

  // Returns once the process has the module's traps.
  Status Arm(const std::shared_ptr<ProgramCode>& program, int pid, const PlacedModule& module);

  // Arms what is waiting, and writes the hits. Returns a time before which no more will come.
  uint64_t Drain();

  void SetStopped(bool stopped);

  // From now on Arm fails at once.
  void Close();

  // After the patches are gone: a page that is being rewritten may hold a uprobe's byte.
  void Stop();

  uint64_t hits() const;

 private:
  struct Order {
    std::shared_ptr<ProgramCode> program;
    int pid = 0;
    const PlannedModule* module = nullptr;
    uint64_t bias = 0;
    std::optional<Status> outcome;
  };
  struct Armed {
    Order order;
    std::unique_ptr<TrapSet> traps;
  };

  Status CarryOut(const Order& order);
  bool IsArmed(const Order& order);

  Sink& sink_;
  CodeContext& code_;
  Outbox& outbox_;
  const bool with_stacks_;
  const std::vector<int> only_threads_;
  bool stopped_ = false;
  std::list<Armed> armed_;
  uint64_t earlier_hits_ = 0;

  std::mutex mutex_;  // guards these two
  std::vector<Order*> orders_;
  bool is_closed_ = false;
  std::condition_variable answered_;
};

}  // namespace weft
