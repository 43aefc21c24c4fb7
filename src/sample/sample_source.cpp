#include "sample/sample_source.h"

#include "base/files.h"
#include "binary/kernel_symbols.h"
#include "sample/sample_converter.h"
#include "sample/sample_feed.h"
#include "sample/sample_spool.h"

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
  explicit SampleSource(CodeContext& code) : code_(code) {}

  void DeclareOptions(Options& options) override { options_.Declare(options); }
  bool Requested() const override { return options_.requested || !options_.events.empty(); }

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
    return SourcePlan{SampleKinds(plan_), Filters(plan_)};
  }

  std::string Summary() const override { return plan_.summary; }

  Status Commit(Sink& sink, std::function<void()> /*meanwhile*/) override {
    sink_ = &sink;
    code_.Start(sink);
    converter_ = std::make_unique<SampleConverter>(plan_, sink, code_, std::move(vmlinux_));
    feed_ = std::make_unique<SampleFeed>(plan_, std::move(rings_), sink, code_.modules(),
                                         &code_.hidden(),
                                         [this](const PlacedSample& sample) { Accept(sample); });
    return feed_->Start(target_, stopped_);
  }

  void RollBack() override { feed_.reset(); }
  int WakeDescriptor() const override { return feed_->wake_descriptor(); }
  bool TargetGone() override { return feed_->TargetGone(); }
  void Count(EventCounts& counts) const override { counts.samples = sample_count_; }

  uint64_t Drain() override {
    const uint64_t watermark_ns = feed_->Drain();
    code_.namer().Exchange();
    return spool_ ? std::min(watermark_ns, spool_->first_ns()) : watermark_ns;
  }

  void Settle() override { code_.Settle(); }

  void Stop() override { feed_->Stop(); }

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
    feed_->SetStopped(stopped_);
    return Ok();
  }

  bool Covers(int pid) override { return feed_->tasks().IsLive(pid); }
  std::vector<int> Processes() const override { return feed_->tasks().LiveProcesses(); }

 private:
  void Accept(const PlacedSample& sample) {
    ++sample_count_;
    if (spool_) {
      spool_->Add(sample, *sink_);
    } else {
      converter_->Convert(sample);
    }
  }

  CodeContext& code_;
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
  std::unique_ptr<SampleFeed> feed_;
};

}  // namespace

std::unique_ptr<Source> MakeSampleSource(CodeContext& code) {
  return std::make_unique<SampleSource>(code);
}

}  // namespace weft
