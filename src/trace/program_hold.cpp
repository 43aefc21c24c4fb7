// The part of Program that takes in what weft has done to a process under a stop.
#include "trace/program.h"

namespace weft {

Program::Hold::Hold(Program& program) : program_(program) {
  ++program_.holds_wanted_;  // or a busy pump might never let go for long enough
  program_.draining_.lock();
}

Program::Hold::~Hold() {
  program_.draining_.unlock();
  --program_.holds_wanted_;
}

std::vector<int> Program::Hold::Processes() const {
  std::vector<int> pids = program_.roster_.Processes();
  pids.push_back(program_.description_.pid);
  return pids;
}

std::map<int, ThreadStream*> Program::Hold::StreamsWithRings() const {
  program_.BeginNewRings();
  std::map<int, ThreadStream*> by_thread;
  for (const Stream& stream : program_.streams_) {
    if (stream.events) by_thread[stream.events->thread()->tid] = stream.events.get();
  }
  return by_thread;
}

void Program::Hold::BreakCalls(int pid, std::map<int, CallBreak> breaks) {
  if (program_.has_ended_) return;
  const std::map<int, ThreadStream*> streams = StreamsWithRings();
  for (auto& [tid, calls] : breaks) {
    const auto found = streams.find(tid);
    (found != streams.end() ? *found->second : program_.roster_.Ringless({pid, tid}))
        .Break(std::move(calls), program_.Now());
  }
}

void Program::Hold::NotePauses(int pid, std::string_view reason,
                               const std::vector<StopTime>& stops) {
  const std::vector<int>& only = program_.services_.only_threads;
  const auto named = std::ranges::find(only, std::optional(pid), ProcessOfThread);
  const int tid = named != only.end() ? *named : pid;
  const auto streams = program_.has_ended_ ? std::map<int, ThreadStream*>() : StreamsWithRings();
  const auto found = streams.find(tid);
  const ThreadStream& stream =
      found != streams.end() ? *found->second : program_.roster_.Ringless({pid, tid});
  if (!stream.thread()->is_recorded) return;
  for (const StopTime& stop : stops) {
    program_.services_.outbox.Put(ProcessPause{
        stream.thread(), stream.name(), reason, {stop.from_ns, stop.to_ns}, stop.threads});
  }
}

}  // namespace weft
