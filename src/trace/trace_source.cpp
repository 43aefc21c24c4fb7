#include "trace/trace_source.h"

#include "base/files.h"
#include "inject/rehearsal.h"
#include "rings/cycle_counter.h"
#include "trace/call_writer.h"
#include "trace/follower.h"
#include "trace/trace_options.h"

namespace weft {
namespace {

constexpr uint64_t kDefaultRingSize = 2 << 20;

Status CheckTarget(const Target& target) {
  if (!target.IsTasks()) {
    return Misuse(
        "--calls patches programs, and cannot be used with --system-wide or --cgroup; "
        "name a command, or use --sample");
  }
  if (target.kind != Target::Kind::kCommand) {
    return Misuse("--calls traces only a command that weft starts; name one, or use --sample");
  }
  if (!ProcIsOurs()) return Failure("--calls needs /proc for this pid namespace; mount it");
  return Ok();
}

class TraceSource final : public Source {
 public:
  explicit TraceSource(CodeContext& code) : code_(code) {}

  void DeclareOptions(Options& options) override { options_.Declare(options); }
  Status CheckOptions() const override { return options_.Check(); }
  bool Requested() const override { return options_.Requested(); }

  Result<SourcePlan> Prepare(const Target& target) override {
    WEFT_TRY(CheckTarget(target));
    WEFT_TRY(RuntimeImage::Get().status());
    RaiseDescriptorLimit();
    target_ = target;
    clock_ = std::make_unique<TickClock>(options_.clock == TraceOptions::Clock::kAutomatic &&
                                         CycleCounterIsTrustworthy());
    choices_ = {.lossy = options_.lossy, .uses_cycle_counter = clock_->uses_cycle_counter()};
    WEFT_ASSIGN(choices_.shape,
                FitAreaShape(options_.ring_size.value_or(kDefaultRingSize), target.ids.front()));
    const Result<double> cost_ns = MeasureCallCost(choices_);
    if (!cost_ns.ok()) return Failure("cannot trace calls: {}", Message(cost_ns.status()));
    choices_.ticks_per_ms = clock_->TicksPerMs();
    kind_ = CallKind(*cost_ns, choices_.uses_cycle_counter ? "cycle counter" : "monotonic");
    return SourcePlan{{kind_}, options_.Filters(), "tracing calls"};
  }

  Status Commit(Sink& sink) override {
    sink_ = &sink;
    sink.definitions().AddKind(kind_);
    code_.Start(sink);
    plans_ = std::make_unique<ModulePlans>(options_, code_.debug_directories(), outbox_);
    writer_ = std::make_unique<CallWriter>(sink, code_, *plans_, markers_);
    CallFilterOptions filter{.min_time_ns = options_.min_time_ns, .depth = options_.depth};
    if (!options_.within.empty()) {
      filter.within = [this](uint32_t function) { return plans_->IsWithin(function); };
    }
    if (options_.libcalls) {
      filter.is_library_call = [this](uint32_t function) {
        return plans_->IsLibraryCall(function);
      };
    }
    follower_ = std::make_unique<Follower>(
        PatchServices{*plans_, outbox_, code_.hidden()},
        ProgramServices{outbox_, *clock_, markers_, std::move(filter), options_.lossy}, choices_);
    return follower_->Launch(target_.ids.front(), target_.command.front(), options_.pending);
  }

  Status AwaitStart() override { return follower_->AwaitStart(); }
  void RollBack() override { follower_.reset(); }
  int WakeDescriptor() const override { return outbox_.wake_descriptor(); }
  bool TargetGone() override { return follower_->AllEnded(); }
  void Count(EventCounts& counts) const override { counts.calls = writer_->calls(); }

  uint64_t Drain() override {
    const uint64_t watermark_ns = follower_->Watermark();
    outbox_.Deliver([this](const ThreadBlock& block) { writer_->Write(block); },
                    [this](const ProcessPause& pause) { writer_->Write(pause); },
                    [this](const Gap& gap) { sink_->NoteGap(gap); });
    code_.namer().Exchange();
    return watermark_ns;
  }

  void Settle() override {
    plans_->NoteUntracedModules();
    code_.Settle();
  }

  void Stop() override {
    follower_->Stop([this] { Drain(); });
  }

  void Finish(const Progress& progress) override {
    plans_->NoteUntracedModules();
    plans_->NoteUnmatchedPatterns();
    Drain();
    code_.Finish(progress);
  }

 private:
  CodeContext& code_;
  TraceOptions options_;
  Target target_;
  RuntimeChoices choices_;
  EventKind kind_;
  Sink* sink_ = nullptr;
  // In this order, as the follower's threads use the rest.
  Outbox outbox_;
  MarkerTable markers_;
  std::unique_ptr<TickClock> clock_;
  std::unique_ptr<ModulePlans> plans_;
  std::unique_ptr<CallWriter> writer_;
  std::unique_ptr<Follower> follower_;
};

}  // namespace

std::unique_ptr<Source> MakeTraceSource(CodeContext& code) {
  return std::make_unique<TraceSource>(code);
}

}  // namespace weft
