#include "probe/trap_set.h"

#include <algorithm>

namespace weft {

Result<std::unique_ptr<TrapSet>> TrapSet::Start(std::vector<TrapSite> sites,
                                                TrapFeed::Request request, bool with_stacks,
                                                Sink& sink, CodeContext& code) {
  auto set = std::make_unique<TrapSet>();
  for (const TrapSite& site : sites) {
    request.traps.push_back(site.trap);
    if (with_stacks || site.NeedsStackCopy()) request.stack_size = ProbeOptions::kStackSize;
  }
  set->kinds_.resize(sites.size());
  set->sites_ = std::move(sites);
  set->with_stacks_ = with_stacks;
  set->sink_ = &sink;
  WEFT_ASSIGN(set->feed_, TrapFeed::Start(std::move(request), sink, code,
                                          std::bind_front(&TrapSet::Write, set.get())));
  return set;
}

void TrapSet::Write(const TrapHit& hit) {
  const TrapSite& site = sites_[hit.trap];
  const PlacedSample& sample = hit.sample;
  // Before Linux 5.13 a breakpoint outlives an exec, and may then be on any code.
  if (site.trap.kind == Trap::Kind::kBreakpoint) {
    const CodeMap::Range* code = sample.code->Find(site.trap.address);
    if (code != nullptr && site.trap.address - code->value.bias != site.offset) return;
  }
  const int tid = sink_->definitions().catalog().tasks[sample.task].tid;
  if ((!only_threads_.empty() && std::ranges::count(only_threads_, tid) == 0) ||
      !site.Fill(hit, data_))
    return;
  KindId& kind = kinds_[hit.trap];
  if (kind == KindId{}) kind = sink_->definitions().AddKind(site.kind);
  ++hits_;
  sink_->Write({sample.time_ns, kind, sample.task,
                with_stacks_ ? feed_->StackOf(sample) : kEmptyStack, sample.cpu,
                values_.Decode(site.decoder(), data_)});
}

}  // namespace weft
