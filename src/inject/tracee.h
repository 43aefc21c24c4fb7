#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "inject/cpu.h"
#include "inject/listed_sequences.h"
#include "inject/wait_keeper.h"

namespace weft {

// A thread that weft holds under ptrace for a moment, and lets go on destruction. Only the thread
// that seized it may use it. Signals that arrive meanwhile are passed on.
class Tracee {
 public:
  // Leaves it stopped. A refusal is PermissionDenied. A wait ends, and fails, when a signal
  // interrupts it and `cancelled` is set.
  static Result<std::unique_ptr<Tracee>> Seize(int tid, const std::atomic<bool>& cancelled);

  // The same in three steps, so that many threads can stop at once.
  static Result<std::unique_ptr<Tracee>> SeizeRunning(int tid, const std::atomic<bool>& cancelled);
  void Interrupt() const;
  bool AwaitInterruption();  // false if it is lost

  Tracee(int tid, const std::atomic<bool>& cancelled) : tid_(tid), cancelled_(cancelled) {}
  Tracee(const Tracee&) = delete;
  ~Tracee();

  // An exec makes it the process's leader.
  int tid() const { return tid_; }

  WaitKeeper& waits() { return waits_; }

  std::optional<ThreadRegisters> Registers() const;
  bool SetRegisters(ThreadRegisters registers) const;

  // Where the kernel would send it from `place`, if that is within a restartable sequence.
  std::optional<uint64_t> AbortPlaceOf(uint64_t place, ListedSequences& listed) const;

  std::optional<uint64_t> BlockedSignals() const;
  bool BlockSignals(uint64_t set) const;

  // Nothing unless weft is privileged, and under no filter itself.
  std::optional<std::vector<std::string>> SeccompPrograms() const;

  // To the next entry into a system call, or exit from one. False if the thread is lost.
  bool RunToSystemCall();
  // Signals that come first are left pending, so that they interrupt the call.
  bool RunToSystemCallBeforeSignals();

  enum class Exec : uint8_t {
    kDone,      // it is stopped before the new program's first instruction
    kFailed,    // the old program goes on
    kDeclined,  // it is stopped before the call
    kLost,
  };
  Exec RunThroughExec(const std::function<bool(const SystemCall&)>& may_follow);

 private:
  // What waitid gives as the status of a stop.
  std::optional<int> AwaitStop();

  int tid_;
  const std::atomic<bool>& cancelled_;
  WaitKeeper waits_;
  int pending_signal_ = 0;
  int vain_spins_ = 0;  // in a row
  bool may_exec_ = false;
  bool saw_exec_ = false;
};

}  // namespace weft
