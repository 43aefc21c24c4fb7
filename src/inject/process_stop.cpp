#include "inject/process_stop.h"

#include <absl/container/flat_hash_set.h>
#include <sys/wait.h>

#include <algorithm>
#include <future>

#include "base/clock.h"
#include "base/thread_group.h"
#include "inject/access.h"
#include "process/procfs.h"

namespace weft {
namespace {

// How long a step may take. On a busy machine, either side of it may wait long for a CPU.
constexpr uint64_t kPatienceOfStep = 2 * kSecond;
// For a thread that the kernel will not interrupt, while others are held up by it.
constexpr uint64_t kPatienceHolding = 250 * kMillisecond;

Status DoesNotStop() {
  return absl::UnavailableError(
      "a thread of its does not stop, as when it waits for a disk or a child of vfork; try again "
      "later");
}

// The kernel would do so at the release, unless weft has had the thread run elsewhere meanwhile.
bool AbortSequence(const Tracee& tracee, ThreadRegisters& registers, ListedSequences& listed) {
  if (IsAfterSystemCall(registers)) return false;
  const std::optional<uint64_t> place = tracee.AbortPlaceOf(ProgramCounterOf(registers), listed);
  if (place) SetProgramCounter(registers, *place);
  return place.has_value();
}

bool IsWaiting(const StoppedThread& thread) {
  return thread.tracee->waits().IsInWait(thread.registers);
}

class ProcessStop {
 public:
  ProcessStop(int pid, const std::atomic<bool>& cancelled) : pid_(pid), cancelled_(cancelled) {}

  Status Run(const std::function<Status(StoppedThreads&)>& work) {
    Status status = StopAll();
    BeginStep();
    if (status.ok()) status = threads_.empty() ? ProcessHasEnded() : work(threads_);
    Release();
    return cancelled_ && !status.ok() ? DoesNotStop() : status;
  }

  bool IsOverdue() const {
    const uint64_t since_ns = step_since_ns_;
    const int tid = holding_up_;
    const uint64_t spent_ns = NowNs() - since_ns;
    return spent_ns > kPatienceOfStep ||
           (spent_ns > kPatienceHolding && tid != 0 && ReadThreadCondition(tid).is_uninterruptible);
  }

  const StopTime& time() const { return time_; }

 private:
  void BeginStep(int holding_up = 0) {
    step_since_ns_ = NowNs();
    holding_up_ = holding_up;
  }

  // A child of vfork has exec'd by the time that its parent stops, so only those of clone are left.
  Status StopAll() {
    for (std::vector<int> pids = {pid_}; !pids.empty();) {
      const int pid = pids.back();
      pids.pop_back();
      const size_t first = threads_.size();
      WEFT_TRY(StopProcess(pid));
      std::vector<int> tids;
      for (size_t i = first; i < threads_.size(); ++i) tids.push_back(threads_[i].tracee->tid());
      for (const int child : ListChildren(pid, tids)) {
        if (!tids.empty() && ShareMemory(tids.front(), child)) pids.push_back(child);
      }
    }
    return Ok();
  }

  // Only once all are stopped can no new one appear.
  Status StopProcess(int pid) {
    const size_t others = threads_.size();
    while (true) {
      const size_t known = seen_.size();
      std::vector<int> tids;
      std::vector<int> alone;
      for (const int tid : ListThreads(pid)) {
        BeginStep();
        const ThreadCondition thread =
            seen_.contains(tid) ? ThreadCondition{} : ReadThreadCondition(tid);
        if (thread.is_kernel_worker) continue;
        // One that the kernel will not interrupt is awaited while the others still run.
        if (thread.is_uninterruptible && time_.from_ns == 0) alone.push_back(tid);
        tids.push_back(tid);
      }
      for (const int tid : alone) WEFT_TRY(Stop({tid}, /*alone=*/true));
      WEFT_TRY(Stop(tids, /*alone=*/false));
      // A listing can skip a thread while others end, and the kernel's count cannot.
      if (known == seen_.size() ||
          ReadStatField(pid, kThreadCountField) == threads_.size() - others) {
        return Ok();
      }
    }
  }

  Status Stop(const std::vector<int>& tids, bool alone) {
    std::vector<std::unique_ptr<Tracee>> seized;
    Status status;
    // The leader, which is often the busiest, stops last.
    for (auto tid = tids.rbegin(); tid != tids.rend() && status.ok(); ++tid) {
      BeginStep(*tid);
      if (!seen_.insert(*tid).second) continue;
      Result<std::unique_ptr<Tracee>> tracee = Tracee::SeizeRunning(*tid, cancelled_);
      if (!absl::IsNotFound(tracee.status())) status = tracee.status();
      if (tracee.ok()) seized.push_back(*std::move(tracee));
    }
    if (seized.empty()) return status;
    if (!alone && time_.from_ns == 0) time_.from_ns = NowNs();
    for (const auto& tracee : seized) {
      BeginStep();
      tracee->waits().BeforeStop(tracee->tid());
      tracee->Interrupt();
    }
    for (std::unique_ptr<Tracee>& tracee : seized) {
      BeginStep(alone && threads_.empty() ? 0 : tracee->tid());
      if (tracee->AwaitInterruption()) Keep(std::move(tracee));
    }
    if (time_.from_ns == 0) time_.from_ns = NowNs();
    return cancelled_ ? DoesNotStop() : status;
  }

  void Keep(std::unique_ptr<Tracee> tracee) {
    std::optional<ThreadRegisters> registers = tracee->Registers();
    if (!registers) return;
    // A worker that was too new to have its name.
    if (StackPointerOf(*registers) == 0 && ProgramCounterOf(*registers) == 0) return;
    if (tracee->waits().AfterStop(tracee->tid(), *registers) ||
        AbortSequence(*tracee, *registers, listed_sequences_)) {
      tracee->SetRegisters(*registers);
    }
    threads_.push_back({std::move(tracee), *registers});
  }

  // A thread that wakes may take weft's CPU, so those that have work to do go last.
  void Release() {
    time_.threads = threads_.size();
    std::ranges::stable_partition(threads_, IsWaiting);
    for (StoppedThread& thread : threads_) {
      BeginStep();
      time_.to_ns = NowNs();
      thread.tracee.reset();
    }
  }

  static constexpr size_t kThreadCountField = 20;

  int pid_;
  const std::atomic<bool>& cancelled_;
  std::atomic<uint64_t> step_since_ns_ = NowNs();
  std::atomic<int> holding_up_ = 0;
  absl::flat_hash_set<int> seen_;
  StoppedThreads threads_;
  ListedSequences listed_sequences_;
  StopTime time_;
};

// An exec waits until the tracer has reaped the other threads, and ptrace waits for the exec. The
// leader's status is its parent's. A look first leaves a stop for the tracer's own wait.
void ReapEndedThreads(int pid) {
  for (const int tid : ListThreads(pid)) {
    siginfo_t info{};
    constexpr int kOptions = WEXITED | WNOHANG | __WALL;
    if (tid == pid || waitid(P_PID, tid, &info, kOptions | WNOWAIT) != 0) continue;
    if (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) {
      waitid(P_PID, tid, &info, kOptions);
    }
  }
}

}  // namespace

// On a thread of its own, whose end frees even the threads that have not stopped.
Status WhileStopped(int pid, std::vector<StopTime>& stops,
                    const std::function<Status(StoppedThreads&)>& work) {
  ThreadGroup tracer;
  ProcessStop stop(pid, tracer.closed());
  std::promise<Status> promise;
  std::future<Status> result = promise.get_future();
  if (!tracer.Start([&] { promise.set_value(stop.Run(work)); })) {
    return Failure("weft cannot start a thread; check `ulimit -u`");
  }
  while (result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    ReapEndedThreads(pid);
    if (stop.IsOverdue()) break;
  }
  tracer.Close([pid] { ReapEndedThreads(pid); });
  if (stop.time().threads != 0) stops.push_back(stop.time());
  return result.get();
}

StoppedThread& BestHost(StoppedThreads& threads) {
  return *std::ranges::max_element(threads, {}, IsWaiting);
}

}  // namespace weft
