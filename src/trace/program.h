// One exec'd program with all its forks, which share one area. A thread of its own drains it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "inject/runtime_installer.h"
#include "rings/tick_clock.h"
#include "trace/thread_lookup.h"
#include "trace/thread_stream.h"

namespace weft {

struct ProgramServices {
  Outbox& outbox;
  TickClock& clock;
  const MarkerTable& markers;
  CallFilterOptions filter;
  bool lossy = false;
};

class Program {
 public:
  Program(const ProgramServices& services, InstalledRuntime runtime, Process description);

  const TraceArea& area() const { return *area_; }
  ThreadFinder& finder() { return finder_; }
  RuntimePlace runtime() const { return runtime_; }
  const std::string& name() const { return description_.name; }

  // Until no process has the area, or `ending` is set. `on_mail` takes a posted mailbox, and must
  // not wait.
  void Pump(const std::function<void(Mailbox&)>& on_mail, const std::atomic<bool>& ending);

  // The rest is for any thread.

  // No event from before this is still to reach the outbox.
  uint64_t watermark_ns() const { return watermark_ns_; }

  // True the first time.
  bool TakeFirstLoad() { return !has_loaded_.exchange(true); }

  enum class Exec : uint8_t { kBegins, kFailed, kDone };
  void OnExec(const ThreadIdentity& thread, Exec stage);

 private:
  struct Stream {
    std::unique_ptr<ThreadStream> events;
    bool can_be_found = false;  // in /proc, to see whether it lives
    bool was_idle = false;
  };

  CallRing::Moment Now() const;
  void Beat();
  void TakeMail(const std::function<void(Mailbox&)>& on_mail);
  bool DrainRings();
  // False if its thread is known to have ended.
  bool Begin(uint32_t ring, RingState state);
  void End(uint32_t ring, ThreadMark unless_announced);
  void BuryDead();
  void Flush();
  void EndAll();
  void NoteMishaps();

  const ProgramServices& services_;
  std::unique_ptr<TraceArea> area_;
  ThreadFinder finder_;
  RuntimePlace runtime_;
  Process description_;
  std::atomic<uint64_t> watermark_ns_;
  std::atomic<bool> has_loaded_ = false;

  // The pump's own.
  StreamContext context_;
  std::vector<Stream> streams_;  // by ring
  std::map<int, std::weak_ptr<TracedProcess>> processes_;
  uint32_t next_to_check_ = 0;
  uint32_t beat_ = 1;
  std::array<uint64_t, static_cast<size_t>(Mishap::kCount)> noted_mishaps_{};
};

}  // namespace weft
