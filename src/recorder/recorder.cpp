#include "recorder/recorder.h"

#include <poll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "control/server.h"
#include "process/confinement.h"
#include "process/exec_sightings.h"
#include "process/procfs.h"
#include "process/task_roots.h"
#include "recorder/controller.h"
#include "recorder/exec_watcher.h"
#include "recorder/live_target.h"
#include "recorder/outside_triggers.h"
#include "recorder/rotation.h"
#include "recorder/supervisor.h"
#include "recorder/whole_recording.h"

namespace weft {
namespace {

// With the sources' own delay, a killed recorder loses well under a second.
constexpr uint64_t kFlushInterval = 400 * kMillisecond;
constexpr int kLongestWaitMs = 20;

constexpr uint64_t kLongestWaitForSnapshot = 3 * kSecond;

// Children that end along with the command are not worth a message.
constexpr uint64_t kLingerNotice = 100 * kMillisecond;

class Recorder {
 public:
  Recorder(const RecordRequest& request, RecordObserver& observer)
      : request_(request), observer_(observer), sources_(request.spare_sources) {}

  Result<RecordResult> Run() {
    WEFT_TRY(Prepare());
    if (Status started = Commit(); !started.ok()) {
      for (Source* source : sources_.running()) source->RollBack();
      return started;
    }
    failure_ = retention_->Commit();
    if (failure_.ok()) Flush();
    if (failure_.ok()) Follow();
    return End();
  }

 private:
  std::unique_ptr<Retention> MakeRetention() {
    const RetentionOptions& options = request_.retention;
    if (options.rotate_ns) {
      return std::make_unique<Rotation>(request_.output_path, options, request_.is_all_named);
    }
    if (options.window_ns) {
      const auto tell = [this](uint64_t number, const Snapshot& snapshot) {
        observer_.Notice(fmt::format("snapshot {}: {}", number, Printable(snapshot.cause)));
      };
      auto window = std::make_unique<FlightRecorder>(
          request_.output_path, request_.append, options,
          FlightRecorder::Hooks{[this] { return sources_.OldestWatchedNs(); }, tell});
      window_ = window.get();
      *request_.fire = [this](Firing firing) { window_->Fire(std::move(firing)); };
      return window;
    }
    return std::make_unique<WholeRecording>(request_.output_path, request_.append);
  }

  Status Prepare() {
    WEFT_TRY(OutsideTriggers::Check(request_.retention.triggers, request_.target));
    if (request_.own_retention == nullptr) files_ = MakeRetention();
    retention_ = files_ ? files_.get() : request_.own_retention;
    WEFT_ASSIGN(supervisor_, Supervisor::Start(request_.target.command, request_.exec,
                                               [this] { observer_.BeforeSuspend(); }));
    target_ = request_.target;
    if (const Command* command = supervisor_->command()) target_.ids = {command->pid()};
    if (target_.kind == Target::Kind::kThreads) filters_.push_back("only " + target_.Describe());
    std::vector<EventKind> kinds;
    for (Source* source : request_.sources) {
      WEFT_ASSIGN(SourcePlan plan, source->Prepare(target_));
      if (!plan.holds_back.empty() && (window_ != nullptr || request_.retention.rotate_ns)) {
        return Misuse(
            "{} holds all events until the end, and {} cannot wait for that; leave one out",
            plan.holds_back, window_ != nullptr ? "--window" : "--rotate");
      }
      std::ranges::move(plan.kinds, std::back_inserter(kinds));
      std::ranges::move(plan.filters, std::back_inserter(filters_));
    }
    WEFT_TRY(retention_->Prepare(kinds));
    // Tracing has none, and needs no watcher: it holds each process at its exec.
    if (!kinds.empty()) exec_watcher_ = ExecWatcher::Start(target_);
    if (target_.kind == Target::Kind::kSystem && IsInPidNamespace()) {
      observer_.Notice(
          "processes outside this pid namespace will pass for the idle task, with no names; record "
          "on the host, or share its pids (docker run --pid=host, or hostPID in Kubernetes)");
    }
    return files_ ? Listen() : Ok();
  }

  // After the command's fork, so that it never has the socket; before its exec, so that it can ask.
  Status Listen() {
    Result<std::unique_ptr<ControlServer>> server = ControlServer::Listen(
        target_.kind == Target::Kind::kThreads ? ProcessesOfTarget(target_, {}) : target_.ids);
    if (server.ok()) {
      server_ = *std::move(server);
    } else if (request_.paused) {
      return server.status();
    } else {
      observer_.Notice(Message(server.status()));
    }
    return Ok();
  }

  Status Commit() {
    utsname system{};
    uname(&system);
    start_ns_ = watermark_ns_ = NowNs();
    Sink& sink = retention_->Begin(weft::Run{.start_monotonic_ns = start_ns_,
                                             .start_wall_ns = NowNs(CLOCK_REALTIME),
                                             .weft_version = WEFT_VERSION,
                                             .host = system.nodename,
                                             .kernel = system.release,
                                             .machine = system.machine,
                                             .target = request_.target.Describe(),
                                             .arguments = request_.arguments,
                                             .filters = filters_,
                                             .boot_id = ReadBootId()});
    log_ = std::make_unique<ControlLog>(sink);
    if (request_.paused) log_->Stopped(start_ns_);
    for (Source* source : request_.sources) {
      source->SetStopped(request_.paused);
      WEFT_TRY(sources_.Commit(*source, sink));
    }
    if (Command* command = supervisor_->command()) WEFT_TRY(command->Release());
    for (Source* source : sources_.running()) WEFT_TRY(source->AwaitStart());
    return Ok();
  }

  void Announce() {
    std::vector<std::string> summaries;
    for (const Source* source : sources_.running()) summaries.push_back(source->Summary());
    if (window_ != nullptr) summaries.push_back(request_.retention.DescribeWindow());
    const bool attached = supervisor_->command() == nullptr;
    observer_.Notice(fmt::format(
        "{}{}{}", fmt::join(summaries, ", "),
        request_.paused ? fmt::format(", but not before weft ctl {} start", getpid()) : "",
        attached && !request_.duration_ns ? "; Ctrl-C stops" : ""));
  }

  void Follow() {
    if (window_ != nullptr) {
      const bool is_parent = supervisor_->command() != nullptr && !request_.exec;
      triggers_ = std::make_unique<OutsideTriggers>(request_.retention.triggers, target_, is_parent,
                                                    *supervisor_, *window_);
    }
    Announce();
    if (request_.duration_ns) deadline_ns_ = NowNs() + *request_.duration_ns;
    Controller controller(target_, start_ns_, sources_, *retention_, *log_,
                          [this] { return TakeSnapshot(); });
    // The watermark stands still meanwhile, as a change's event has the time of its beginning.
    sources_.WhileOneWaits([this] {
      retention_->Advance(watermark_ns_);
      FlushIfDue();
    });
    while (!HasLastSnapshot() && RunRound()) {
      if (server_) server_->Service(std::bind_front(&Controller::Handle, &controller));
    }
    sources_.WhileOneWaits(nullptr);
  }

  // False when the recording is to end.
  bool RunRound(bool serves = true) {
    const uint64_t now_ns = NowNs();
    if (now_ns >= deadline_ns_ || !failure_.ok()) return false;
    AwaitWork(((deadline_ns_ - now_ns) / kMillisecond) + 1, serves);
    supervisor_->Service();
    if (triggers_) triggers_->Look();
    if (supervisor_->EndRequested()) return false;
    target_ended_ = TargetEnded();
    if (target_ended_) return false;
    watermark_ns_ = std::max(watermark_ns_, sources_.Drain());
    ForgetExecSightings(now_ns);
    LetGoOfEndedRoots(now_ns);
    if (window_ != nullptr && window_->TakeCaptureDue(NowNs())) sources_.Capture();
    retention_->Advance(watermark_ns_);
    FlushIfDue();
    observer_.Update(StatusAt(NowNs()), retention_->gaps());
    return !observer_.HasSeenEnough();
  }

  bool HasLastSnapshot() const { return window_ != nullptr && window_->IsDone(NowNs()); }

  Result<Controller::TakenSnapshot> TakeSnapshot() {
    if (window_ == nullptr) {
      return Failure("this recording keeps everything; for snapshots, record with --window 30ms");
    }
    if (window_->triggers_left() == 0) {
      return Failure("the last snapshot has been taken; for more, record with --snapshots N");
    }
    const uint64_t time_ns = triggers_->FireForControl();
    // Other requests wait meanwhile.
    while (!window_->HasWritten(time_ns) && NowNs() < time_ns + kLongestWaitForSnapshot &&
           RunRound(/*serves=*/false)) {
    }
    return Controller::TakenSnapshot{window_->CountUntil(time_ns), window_->HasWritten(time_ns),
                                     window_->triggers_left()};
  }

  void AwaitWork(uint64_t most_ms, bool serves) const {
    std::vector<pollfd> watched = {{.fd = supervisor_->wake_descriptor(), .events = POLLIN}};
    for (const Source* source : sources_.running()) {
      watched.push_back({.fd = source->WakeDescriptor(), .events = POLLIN});
    }
    if (server_ && serves) server_->Watch(watched);
    poll(watched.data(), watched.size(),
         static_cast<int>(std::min<uint64_t>(most_ms, kLongestWaitMs)));
  }

  bool TargetEnded() {
    if (supervisor_->CommandIsRunning()) return false;
    if (std::ranges::all_of(sources_.running(), &Source::TargetGone)) return true;
    if (const std::optional<int> status = supervisor_->command_status()) {
      if (!command_ended_ns_) command_ended_ns_ = NowNs();
      if (NowNs() - *command_ended_ns_ > kLingerNotice &&
          !std::exchange(told_of_lingering_, true)) {
        observer_.Notice(fmt::format(
            "{} has ended{}, but its descendants are still running; recording until they end, or "
            "until {}",
            request_.target.command.front(),
            request_.exec ? "" : fmt::format(" with status {}", *status),
            request_.exec ? fmt::format("pid {} gets SIGTERM", getpid()) : "Ctrl-C"));
      }
    }
    return false;
  }

  void FlushIfDue() {
    const bool is_due =
        NowNs() >= flushed_ns_ + kFlushInterval || (window_ != nullptr && window_->IsFlushDue());
    if (failure_.ok() && is_due) Flush();
  }

  void Flush() {
    flushed_ns_ = NowNs();
    for (Source* source : sources_.running()) source->Settle();
    if (server_) log_->NoteStopUntil(flushed_ns_);
    failure_ = retention_->sink().Flush(watermark_ns_);
  }

  uint64_t SinceStart(uint64_t time_ns) const { return time_ns - std::min(time_ns, start_ns_); }

  RecordStatus StatusAt(uint64_t time_ns) const {
    return {SinceStart(time_ns), sources_.Counts(), retention_->size_bytes(), log_->is_stopped()};
  }

  RecordResult End() {
    const uint64_t asked_ns = NowNs();
    const bool ends_early = !failure_.ok() || HasLastSnapshot();
    server_.reset();
    if (window_ != nullptr && (window_->TakeCaptureDue(asked_ns) || !window_->IsDone(asked_ns))) {
      sources_.Capture();
    }
    for (Source* source : sources_.running()) source->Stop();
    exec_watcher_.reset();
    const uint64_t end_ns = NowNs();
    log_->NoteStopUntil(end_ns);
    retention_->Stop(end_ns);
    if (failure_.ok()) Finish(asked_ns, end_ns);
    if (!failure_.ok()) observer_.Failed(Message(failure_));
    RecordResult result{.cut_short = !failure_.ok(),
                        .status = StatusAt(end_ns),
                        .gaps = retention_->gaps(),
                        .filters = retention_->filters(),
                        .last_path = retention_->path()};
    for (Gap& gap : result.gaps) {
      if (gap.time) gap.time = {SinceStart(gap.time->from_ns), SinceStart(gap.time->to_ns)};
    }
    if (window_ != nullptr) {
      result.status.events = window_->CountWritten(result.status.events);
      result.snapshots = window_->CountUntil(end_ns);
    }
    if (ends_early && !request_.exec) AwaitCommand();
    supervisor_->SettleSignals();
    if (supervisor_->CommandIsRunning()) {
      observer_.Notice(fmt::format("leaving {} running as pid {}", request_.target.command.front(),
                                   supervisor_->command()->pid()));
    }
    result.command_status = supervisor_->command_status();
    return result;
  }

  void Finish(uint64_t asked_ns, uint64_t end_ns) {
    for (Source* source : sources_.running()) {
      source->Finish([&](std::string_view activity, double fraction) {
        supervisor_->Service();
        FlushIfDue();
        observer_.Working(activity, fraction);
        // Not at once: an impatient second Ctrl-C must cost nothing.
        return !supervisor_->EndRequestedAfter(end_ns + kSecond) && !observer_.HasSeenEnough();
      });
    }
    if (triggers_) triggers_->FireUnlessAnyHas(asked_ns, target_ended_);
    failure_ = retention_->sink().Close(end_ns);
  }

  // Whoever started weft is waiting for the command, recorded or not.
  void AwaitCommand() {
    if (!supervisor_->CommandIsRunning()) return;
    observer_.Notice(
        fmt::format("the recording ends here, and {} runs on", request_.target.command.front()));
    pollfd watched{.fd = supervisor_->wake_descriptor(), .events = POLLIN};
    while (supervisor_->CommandIsRunning() && !supervisor_->EndRequested() &&
           NowNs() < deadline_ns_) {
      poll(&watched, 1, kLongestWaitMs);
      LetGoOfEndedRoots(NowNs());
      supervisor_->Service();
    }
  }

  const RecordRequest& request_;
  RecordObserver& observer_;
  std::unique_ptr<Supervisor> supervisor_;
  std::unique_ptr<Retention> files_;  // null if the request has its own retention
  Retention* retention_ = nullptr;
  FlightRecorder* window_ = nullptr;           // if that is it
  std::unique_ptr<OutsideTriggers> triggers_;  // with a window
  std::unique_ptr<ExecWatcher> exec_watcher_;  // null if there is no need, or no way
  std::unique_ptr<ControlLog> log_;
  std::unique_ptr<ControlServer> server_;  // null if there can be none, and after the end
  Target target_;
  SourceSet sources_;
  std::vector<std::string> filters_;
  Status failure_;
  uint64_t start_ns_ = 0;
  uint64_t deadline_ns_ = UINT64_MAX;
  uint64_t watermark_ns_ = 0;
  uint64_t flushed_ns_ = 0;
  std::optional<uint64_t> command_ended_ns_;
  bool told_of_lingering_ = false;
  bool target_ended_ = false;
};

}  // namespace

Result<RecordResult> Record(const RecordRequest& request, RecordObserver& observer) {
  return Recorder(request, observer).Run();
}

}  // namespace weft
