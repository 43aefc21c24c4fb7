#include "recorder/recorder.h"

#include <poll.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "format/file_writer.h"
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
      : request_(request), observer_(observer) {}

  Result<RecordResult> Run() {
    WEFT_TRY(Prepare());
    if (Status started = Commit(); !started.ok()) {
      for (Source* source : committed_) source->RollBack();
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
    Target target = request_.target;
    if (const Command* command = supervisor_->command()) target.ids = {command->pid()};
    std::vector<EventKind> kinds;
    for (Source* source : request_.sources) {
      WEFT_ASSIGN(SourcePlan plan, source->Prepare(target));
      std::ranges::move(plan.kinds, std::back_inserter(kinds));
      std::ranges::move(plan.filters, std::back_inserter(filters_));
      summaries_.push_back(std::move(plan.summary));
    }
    WEFT_ASSIGN(output_, OutputFile::Prepare(request_.output_path, request_.append, kinds));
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
    for (Source* source : request_.sources)
      WEFT_TRY(committed_.emplace_back(source)->Commit(*writer_));
    if (Command* command = supervisor_->command()) WEFT_TRY(command->Release());
    for (Source* source : committed_) WEFT_TRY(source->AwaitStart());
    return Ok();
  }

  void Follow() {
    const bool attached = supervisor_->command() == nullptr;
    observer_.Notice(fmt::format("{}{}", fmt::join(summaries_, ", "),
                                 attached && !request_.duration_ns ? "; Ctrl-C stops" : ""));
    const uint64_t deadline_ns =
        request_.duration_ns ? NowNs() + *request_.duration_ns : UINT64_MAX;
    std::vector<pollfd> watched = {{.fd = supervisor_->wake_descriptor(), .events = POLLIN}};
    for (const Source* source : committed_) {
      watched.push_back({.fd = source->WakeDescriptor(), .events = POLLIN});
    }
    for (uint64_t now_ns = NowNs(); now_ns < deadline_ns && failure_.ok(); now_ns = NowNs()) {
      const uint64_t left_ms = ((deadline_ns - now_ns) / kMillisecond) + 1;
      poll(watched.data(), watched.size(),
           static_cast<int>(std::min<uint64_t>(left_ms, kLongestWaitMs)));
      supervisor_->Service();
      if (supervisor_->EndRequested() || TargetEnded()) return;
      uint64_t watermark_ns = UINT64_MAX;
      for (Source* source : committed_) watermark_ns = std::min(watermark_ns, source->Drain());
      watermark_ns_ = std::max(watermark_ns_, watermark_ns);
      FlushIfDue();
      observer_.Update(StatusAt(NowNs()), writer_->gaps());
    }
  }

  bool TargetEnded() {
    if (supervisor_->CommandIsRunning()) return false;
    if (std::ranges::all_of(committed_, &Source::TargetGone)) return true;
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
    if (NowNs() >= flushed_ns_ + kFlushInterval) Flush();
  }

  void Flush() {
    flushed_ns_ = NowNs();
    for (Source* source : committed_) source->Settle();
    failure_ = writer_->Flush(watermark_ns_);
  }

  RecordStatus StatusAt(uint64_t time_ns) const {
    RecordStatus status{.elapsed_ns = time_ns - start_ns_, .file_bytes = writer_->size_bytes()};
    for (const Source* source : committed_) source->Count(status.events);
    return status;
  }

  RecordResult End() {
    for (Source* source : committed_) source->Stop();
    const uint64_t end_ns = NowNs();
    const bool was_cut_short = !failure_.ok();
    if (failure_.ok()) Finish(end_ns);
    if (!failure_.ok()) observer_.Failed(Message(failure_));
    if (was_cut_short && !request_.exec) AwaitCommand();
    supervisor_->SettleSignals();
    if (supervisor_->CommandIsRunning()) {
      observer_.Notice(fmt::format("leaving {} running as pid {}", request_.target.command.front(),
                                   supervisor_->command()->pid()));
    }
    RecordResult result{!failure_.ok(), supervisor_->command_status(), StatusAt(end_ns),
                        writer_->gaps(), filters_};
    if (result.status.events.samples) result.status.events.samples = writer_->event_count();
    return result;
  }

  void Finish(uint64_t end_ns) {
    for (Source* source : committed_) {
      source->Finish([&](std::string_view activity, double fraction) {
        supervisor_->Service();
        if (failure_.ok()) FlushIfDue();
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
  std::vector<Source*> committed_;
  std::vector<std::string> summaries_;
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
