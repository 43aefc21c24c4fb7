#include "probe/kernel_source.h"

#include "base/files.h"
#include "base/units.h"
#include "probe/kernel_probes.h"
#include "probe/trap_set.h"

namespace weft {
namespace {

class KernelProbeSource final : public Source {
 public:
  KernelProbeSource(CodeContext& code, ProbeOptions& options) : code_(code), options_(options) {}

  void DeclareOptions(Options& options) override { options_.Declare(options); }
  Status CheckOptions() const override { return options_.Check(); }
  bool Requested() const override { return !options_.kernel_probes.empty(); }

  Result<SourcePlan> Prepare(const Target& target) override {
    WEFT_TRY(TrapFeed::CheckKprobes());
    RaiseDescriptorLimit();
    target_ = target;
    WEFT_ASSIGN(const auto image, FindKernelImage(code_.vmlinux(), code_.debug_directories()));
    WEFT_ASSIGN(sites_, ResolveKernelProbes(options_, image, gaps_));
    return SourcePlan{.filters = FiltersOf(options_.kernel_probes)};
  }

  std::string Summary() const override {
    return fmt::format("probing {} in the kernel", Plural(sites_.size(), "place"));
  }

  Status Commit(Sink& sink, std::function<void()> /*meanwhile*/) override {
    code_.Start(sink);
    WEFT_ASSIGN(traps_, TrapSet::Start(sites_, {.target = target_, .stopped = stopped_},
                                       options_.stacks, sink, code_));
    for (const Gap& gap : gaps_) sink.NoteGap(gap);
    return Ok();
  }

  void RollBack() override { traps_.reset(); }
  int WakeDescriptor() const override { return traps_->feed().wake_descriptor(); }
  bool TargetGone() override { return traps_->feed().TargetGone(); }

  void Count(EventCounts& counts) const override {
    counts.probe_hits = counts.probe_hits.value_or(0) + traps_->hits();
  }

  uint64_t Drain() override {
    const uint64_t watermark_ns = traps_->feed().Drain();
    code_.namer().Exchange();
    return watermark_ns;
  }

  void Settle() override { code_.Settle(); }
  void Stop() override { traps_->feed().Stop(); }
  void Finish(const Progress& progress) override { code_.Finish(progress); }
  void SetStopped(bool stopped) override { stopped_ = stopped; }

  Status Enact() override {
    traps_->feed().SetStopped(stopped_);
    return Ok();
  }

  bool Covers(int pid) override { return traps_->feed().Covers(pid); }

 private:
  CodeContext& code_;
  ProbeOptions& options_;
  Target target_;
  std::vector<TrapSite> sites_;
  std::vector<Gap> gaps_;
  bool stopped_ = false;
  std::unique_ptr<TrapSet> traps_;
};

}  // namespace

std::unique_ptr<Source> MakeKernelProbeSource(CodeContext& code, ProbeOptions& options) {
  return std::make_unique<KernelProbeSource>(code, options);
}

}  // namespace weft
