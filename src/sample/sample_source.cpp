#include "sample/sample_source.h"

#include "base/files.h"
#include "base/units.h"
#include "binary/kernel_symbols.h"
#include "process/cgroup.h"
#include "sample/outsider_count.h"
#include "sample/sample_converter.h"
#include "sample/sample_feed.h"
#include "sample/sample_spool.h"
#include "sample/wait_tracker.h"

namespace weft {
namespace {

Status CheckAccess(const Target& target) {
  if (target.kind == Target::Kind::kCommand) return Ok();
  const bool threads = target.kind == Target::Kind::kThreads;
  for (const int id : target.ids) {
    // The thread that was picked may end at once; attaching then settles the matter.
    if (OpenPerfEvent(DummyAttr(), threads ? id : RunningThread(id).value_or(id), -1) ||
        (errno == ESRCH && !threads)) {
      continue;
    }
    return ExplainOpenFailure(errno, fmt::format("{} {}", threads ? "thread" : "process", id));
  }
  return Ok();
}

std::vector<std::string> Filters(const SamplingPlan& plan) {
  std::vector<std::string> filters;
  for (const EventSpec& event : plan.events) {
    if (event.user && event.kernel) continue;
    filters.push_back(
        fmt::format("{} only {} the kernel", event.name, event.user ? "outside" : "in"));
  }
  return filters;
}

class SampleSource final : public Source {
 public:
  SampleSource(CodeContext& code, SampleUse use) : code_(code), use_(use) {}

  void DeclareOptions(Options& options) override {
    options_.Declare(options);
    if (use_ == SampleUse::kLive) return;
    options.Flag("--off-cpu", "also record where and for how long each thread waits",
                 options_.off_cpu);
    options.Flag("--lazy-conversion", "unwind and name only when the recording ends",
                 options_.lazy);
    options.Parsed("--spool-size", "SIZE", "disk for --lazy-conversion's raw stacks (default: 1G)",
                   options_.spool_size, ParseSize);
  }

  Status CheckOptions() const override {
    if (!options_.off_cpu || !options_.lazy) return Ok();
    return Misuse(
        "--off-cpu has too many stacks to put off until the end; leave out --lazy-conversion");
  }

  bool Requested() const override {
    return options_.requested || options_.off_cpu || options_.lazy || !options_.events.empty() ||
           options_.frequency || options_.period || options_.stack_size || options_.buffer_size;
  }

  Result<SourcePlan> Prepare(const Target& target) override {
    RaiseDescriptorLimit();  // attaching takes one for each thread, CPU and event
    code_.hidden().Want();
    target_ = target;
    WEFT_ASSIGN(const SamplingMachine machine, ProbeSamplingMachine());
    WEFT_ASSIGN(plan_, PlanSampling(options_, target.kind, machine));
    WEFT_TRY(CheckAccess(target));
    if (!code_.vmlinux().empty()) {
      WEFT_ASSIGN(vmlinux_, OpenVmlinux(code_.vmlinux()));
    }
    if (options_.lazy) {
      WEFT_ASSIGN(spool_, SampleSpool::Create(options_.spool_size));
    }
    WEFT_ASSIGN(rings_, OpenRings(plan_.ring_size, plan_.ring_size_is_required));
    return SourcePlan{SampleKinds(plan_), Filters(plan_), options_.lazy ? "--lazy-conversion" : ""};
  }

  std::string Summary() const override { return plan_.summary; }

  Status Commit(Sink& sink, std::function<void()> /*meanwhile*/) override {
    sink_ = &sink;
    code_.Start(sink);
    converter_ = std::make_unique<SampleConverter>(plan_, sink, code_, std::move(vmlinux_));
    SampleFeed::Taps taps;
    if (plan_.follows_waits) {
      peeker_.emplace(plan_.stack_size);
      if (plan_.peeks_at_waits) taps.on_pass = [this](auto records) { peeker_->Observe(records); };
      taps.on_record = [this](KernelRecord& record, TaskTracker&) {
        waits_->OnRecord(record, feed_->RoleOf(record));
      };
    }
    feed_ = std::make_unique<SampleFeed>(
        plan_, std::move(rings_), sink, code_.modules(), &code_.hidden(),
        [this](const PlacedSample& sample) { Accept(sample); }, std::move(taps));
    if (plan_.follows_waits) {
      states_.emplace(sink, code_.modules(), converter_->stacks());
      waits_.emplace(plan_, target_.kind != Target::Kind::kThreads, sink, feed_->tasks(), *states_,
                     *peeker_, [this](int tid, uint64_t time_ns) { OnOutsider(tid, time_ns); });
    }
    WEFT_TRY(feed_->Start(target_, stopped_));
    FollowWaits(!stopped_);
    return Ok();
  }

  void RollBack() override { feed_.reset(); }
  int WakeDescriptor() const override { return feed_->wake_descriptor(); }
  bool TargetGone() override { return feed_->TargetGone(); }
  void Count(EventCounts& counts) const override { counts.samples = sample_count_; }

  uint64_t Drain() override {
    if (follows_waits_) LookForLeavers();
    uint64_t watermark_ns = feed_->Drain();
    if (waits_) watermark_ns = waits_->AdvanceTo(watermark_ns);
    code_.namer().Exchange();
    return spool_ ? std::min(watermark_ns, spool_->first_ns()) : watermark_ns;
  }

  void Settle() override { code_.Settle(); }

  void Stop() override {
    FollowWaits(false);
    feed_->Stop();
    if (waits_) waits_->Finish();
  }

  void Finish(const Progress& progress) override {
    if (spool_) {
      sample_count_ = 0;  // some may not have fitted, or be given up
      const auto convert = [this](const PlacedSample& sample) {
        ++sample_count_;
        converter_->Convert(sample);
      };
      spool_->Replay(convert, *sink_, [&](std::string_view activity, double fraction) {
        code_.namer().Exchange();
        return progress(activity, fraction);
      });
    }
    code_.Finish(progress);
  }

  void SetStopped(bool stopped) override { stopped_ = stopped; }

  Status Enact() override {
    if (stopped_) FollowWaits(false);
    feed_->SetStopped(stopped_);
    if (!stopped_) FollowWaits(true);
    return Ok();
  }

  bool Covers(int pid) override { return feed_->tasks().IsLive(pid); }
  std::vector<int> Processes() const override { return feed_->tasks().LiveProcesses(); }

 private:
  void FollowWaits(bool follows) {
    if (!waits_ || std::exchange(follows_waits_, follows) == follows) return;
    return follows ? waits_->Join([this] { return PresentThreads(); }) : waits_->Leave();
  }

  std::vector<WaitTracker::ThreadId> PresentThreads() const {
    std::vector<WaitTracker::ThreadId> threads;
    if (target_.kind == Target::Kind::kThreads) {
      for (const int tid : target_.ids) {
        threads.push_back({ProcessOfThread(tid).value_or(tid), tid});
      }
    } else if (feed_->tasks().SawExpectedExec()) {
      const bool in_cgroup = target_.kind == Target::Kind::kCgroup;
      for (const int pid : in_cgroup ? ListCgroupProcesses(target_.cgroup) : Processes()) {
        for (const int tid : ListThreads(pid)) threads.push_back({pid, tid});
      }
    }
    return threads;
  }

  // An outsider can join a cgroup, and the whole system has none.
  void OnOutsider(int tid, uint64_t time_ns) {
    if (!target_.IsTasks()) return;
    if (const auto filter = outsiders_.Add(tid, time_ns)) {
      feed_->Filter(Slot::Role::kWakings, *filter);
    }
  }

  void LookForLeavers() {
    constexpr uint64_t kInterval = 100 * kMillisecond;
    if (target_.kind != Target::Kind::kCgroup || NowNs() < looked_for_leavers_ns_ + kInterval)
      return;
    looked_for_leavers_ns_ = NowNs();
    waits_->LeaveAllBut([this] { return ListCgroupProcesses(target_.cgroup); });
  }

  void Accept(const PlacedSample& sample) {
    ++sample_count_;
    if (spool_) {
      spool_->Add(sample, *sink_);
    } else {
      converter_->Convert(sample);
    }
  }

  CodeContext& code_;
  SampleUse use_;
  SampleOptions options_;
  Target target_;
  SamplingPlan plan_;
  RingSet rings_;
  std::unique_ptr<Symbolizer> vmlinux_;
  std::unique_ptr<SampleSpool> spool_;
  Sink* sink_ = nullptr;
  uint64_t sample_count_ = 0;
  bool stopped_ = false;
  std::unique_ptr<SampleConverter> converter_;
  std::optional<WaitPeeker> peeker_;  // it outlives the feed, whose thread uses it
  std::unique_ptr<SampleFeed> feed_;
  std::optional<StateWriter> states_;
  std::optional<WaitTracker> waits_;
  OutsiderCount outsiders_{
      [this](int tid) { return feed_->Follows(tid) ? std::nullopt : ReadThreadName(tid); }};
  bool follows_waits_ = false;
  uint64_t looked_for_leavers_ns_ = 0;
};

}  // namespace

std::unique_ptr<Source> MakeSampleSource(CodeContext& code, SampleUse use) {
  return std::make_unique<SampleSource>(code, use);
}

}  // namespace weft
