// Holds every thread of a running process still, for as short a time as can be.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/status.h"
#include "inject/tracee.h"

namespace weft {

struct StoppedThread {
  std::unique_ptr<Tracee> tracee;
  ThreadRegisters registers{};  // as the thread has them; set both together
};

using StoppedThreads = std::vector<StoppedThread>;

struct StopTime {
  uint64_t from_ns = 0;
  uint64_t to_ns = 0;
  uint64_t threads = 0;
};

// Its children that share its memory are stopped too, and the kernel's workers in it are not.
// Runs `work` on another thread, and adds to `stops` each time that it has held any. Waits that the
// stop interrupts are resumed. Unavailable means that a later try may do better.
Status WhileStopped(int pid, std::vector<StopTime>& stops,
                    const std::function<Status(StoppedThreads&)>& work);

// The one that it disturbs least to make system calls with.
StoppedThread& BestHost(StoppedThreads& threads);

}  // namespace weft
