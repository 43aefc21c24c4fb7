#include "recorder/recorder.h"

#include <poll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "control/server.h"
#include "format/file_writer.h"
#include "recorder/controller.h"
#include "recorder/live_target.h"
#include "recorder/output_file.h"
#include "recorder/supervisor.h"

namespace weft {
namespace {

// With the sources' own delay, a killed recorder loses well under a second.
constexpr uint64_t kFlushInterval = 400 * kMillisecond;
constexpr int kLongestWaitMs = 20;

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
    failure_ = output_->Commit();
    if (failure_.ok()) Flush();
    if (failure_.ok()) Follow();
    return End();
  }

 private:
  Status Prepare() {
    WEFT_ASSIGN(supervisor_, Supervisor::Start(request_.target.command, request_.exec,
                                               [this] { observer_.BeforeSuspend(); }));
    target_ = request_.target;
    if (const Command* command = supervisor_->command()) target_.ids = {command->pid()};
    if (target_.kind == Target::Kind::kThreads) filters_.push_back("only " + target_.Describe());
    std::vector<EventKind> kinds;
    for (Source* source : request_.sources) {
      WEFT_ASSIGN(SourcePlan plan, source->Prepare(target_));
      std::ranges::move(plan.kinds, std::back_inserter(kinds));
      std::ranges::move(plan.filters, std::back_inserter(filters_));
    }
    WEFT_ASSIGN(output_, OutputFile::Prepare(request_.output_path, request_.append, kinds));
    return Listen();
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
    writer_ = std::make_unique<FileWriter>(output_->fd(), request_.output_path, output_->existing(),
                                           weft::Run{.start_monotonic_ns = start_ns_,
                                                     .start_wall_ns = NowNs(CLOCK_REALTIME),
                                                     .weft_version = WEFT_VERSION,
                                                     .host = system.nodename,
                                                     .kernel = system.release,
                                                     .machine = system.machine,
                                                     .target = request_.target.Describe(),
                                                     .arguments = request_.arguments,
                                                     .filters = filters_});
    log_ = std::make_unique<ControlLog>(*writer_);
    if (request_.paused) log_->Stopped(start_ns_);
    for (Source* source : request_.sources) {
      source->SetStopped(request_.paused);
      WEFT_TRY(sources_.Commit(*source, *writer_));
    }
    if (Command* command = supervisor_->command()) WEFT_TRY(command->Release());
    for (Source* source : sources_.running()) WEFT_TRY(source->AwaitStart());
    return Ok();
  }

  void Announce() {
    std::vector<std::string> summaries;
    for (const Source* source : sources_.running()) summaries.push_back(source->Summary());
    const bool attached = supervisor_->command() == nullptr;
    observer_.Notice(fmt::format(
        "{}{}{}", fmt::join(summaries, ", "),
        request_.paused ? fmt::format(", but not before weft ctl {} start", getpid()) : "",
        attached && !request_.duration_ns ? "; Ctrl-C stops" : ""));
  }

  void Follow() {
    Announce();
    const uint64_t deadline_ns =
        request_.duration_ns ? NowNs() + *request_.duration_ns : UINT64_MAX;
    Controller controller(target_, request_.output_path, start_ns_, sources_, *writer_, *log_);
    // The watermark stands still meanwhile, as a change's event has the time of its beginning.
    sources_.WhileOneWaits([this] { FlushIfDue(); });
    for (uint64_t now_ns = NowNs(); now_ns < deadline_ns && failure_.ok(); now_ns = NowNs()) {
      AwaitWork(((deadline_ns - now_ns) / kMillisecond) + 1);
      supervisor_->Service();
      if (supervisor_->EndRequested() || TargetEnded()) break;
      watermark_ns_ = std::max(watermark_ns_, sources_.Drain());
      if (server_) server_->Service(std::bind_front(&Controller::Handle, &controller));
      FlushIfDue();
      observer_.Update(StatusAt(NowNs()), writer_->gaps());
    }
    sources_.WhileOneWaits(nullptr);
  }

  void AwaitWork(uint64_t most_ms) const {
    std::vector<pollfd> watched = {{.fd = supervisor_->wake_descriptor(), .events = POLLIN}};
    for (const Source* source : sources_.running()) {
      watched.push_back({.fd = source->WakeDescriptor(), .events = POLLIN});
    }
    if (server_) server_->Watch(watched);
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
    if (failure_.ok() && NowNs() >= flushed_ns_ + kFlushInterval) Flush();
  }

  void Flush() {
    flushed_ns_ = NowNs();
    for (Source* source : sources_.running()) source->Settle();
    if (server_) log_->NoteStopUntil(flushed_ns_);
    failure_ = writer_->Flush(watermark_ns_);
  }

  RecordStatus StatusAt(uint64_t time_ns) const {
    return {time_ns - start_ns_, sources_.Counts(), writer_->size_bytes(), log_->is_stopped()};
  }

  RecordResult End() {
    server_.reset();
    for (Source* source : sources_.running()) source->Stop();
    const uint64_t end_ns = NowNs();
    log_->NoteStopUntil(end_ns);
    const bool was_cut_short = !failure_.ok();
    if (failure_.ok()) Finish(end_ns);
    if (!failure_.ok()) observer_.Failed(Message(failure_));
    if (was_cut_short && !request_.exec) AwaitCommand();
    supervisor_->SettleSignals();
    if (supervisor_->CommandIsRunning()) {
      observer_.Notice(fmt::format("leaving {} running as pid {}", request_.target.command.front(),
                                   supervisor_->command()->pid()));
    }
    return {!failure_.ok(), supervisor_->command_status(), StatusAt(end_ns), writer_->gaps(),
            writer_->filters()};
  }

  void Finish(uint64_t end_ns) {
    for (Source* source : sources_.running()) {
      source->Finish([&](std::string_view activity, double fraction) {
        supervisor_->Service();
        FlushIfDue();
        observer_.Working(activity, fraction);
        // Not at once: an impatient second Ctrl-C must cost nothing.
        return !supervisor_->EndRequestedAfter(end_ns + kSecond);
      });
    }
    failure_ = writer_->Close(end_ns);
  }

  // Whoever started weft is waiting for the command, recorded or not.
  void AwaitCommand() {
    if (!supervisor_->CommandIsRunning()) return;
    observer_.Notice(
        fmt::format("the recording ends here, and {} runs on", request_.target.command.front()));
    pollfd watched{.fd = supervisor_->wake_descriptor(), .events = POLLIN};
    while (supervisor_->CommandIsRunning() && !supervisor_->EndRequested()) {
      poll(&watched, 1, kLongestWaitMs);
      supervisor_->Service();
    }
  }

  const RecordRequest& request_;
  RecordObserver& observer_;
  std::unique_ptr<Supervisor> supervisor_;
  std::unique_ptr<OutputFile> output_;
  std::unique_ptr<FileWriter> writer_;
  std::unique_ptr<ControlLog> log_;
  std::unique_ptr<ControlServer> server_;  // null if there can be none, and after the end
  Target target_;
  SourceSet sources_;
  std::vector<std::string> filters_;
  Status failure_;
  uint64_t start_ns_ = 0;
  uint64_t watermark_ns_ = 0;
  uint64_t flushed_ns_ = 0;
  std::optional<uint64_t> command_ended_ns_;
  bool told_of_lingering_ = false;
};

}  // namespace

Result<RecordResult> Record(const RecordRequest& request, RecordObserver& observer) {
  return Recorder(request, observer).Run();
}

}  // namespace weft
