#include "analysis/call_values.h"

#include <algorithm>

#include "analysis/event_spool.h"
#include "base/text.h"

namespace weft {
namespace {

bool IsSeenEntry(const CallStep& step) {
  return step.counts_as_call() || (step.kind == StepKind::kUntimed && !step.joined);
}

bool IsSeenExit(const CallStep& step) {
  return step.kind == StepKind::kExit && step.ending <= Ending::kTailCall;
}

bool BreaksTheTrace(const CallStep& step) {
  return (step.kind == StepKind::kEnter && step.joined) ||
         (step.kind == StepKind::kExit && step.ending >= Ending::kExited);
}

}  // namespace

CallValueKinds::CallValueKinds(const Catalog& catalog) {
  absl::flat_hash_map<std::pair<std::string_view, uint64_t>, uint32_t> functions;
  for (const EventKind& schema : catalog.kinds) {
    Kind& kind = kinds_.emplace_back(
        Kind{.is_result = schema.type == kResultType, .fields = schema.fields.size()});
    if (FirstShownField(schema) == 0 || !schema.attributes.contains("offset")) continue;
    const auto offset = ParseInteger<uint64_t>(schema.attributes.at("offset"));
    if (!offset) continue;
    kind.function =
        functions.try_emplace({ModuleOf(schema), *offset}, functions.size() + 1).first->second;
  }
  if (functions.empty()) return;
  for (const Frame& frame : catalog.frames) {
    const std::string_view path = catalog.modules[frame.module].path;
    const auto found = functions.find(std::pair(path, frame.offset));
    function_of_frame_.push_back(found != functions.end() ? found->second : 0);
  }
}

bool CallValueKinds::MayHaveValues(const CallStep& step) const {
  const bool returns = step.kind == StepKind::kExit && step.ending == Ending::kReturned;
  return !empty() && (returns || IsSeenEntry(step)) && function_of_frame_[step.function] != 0;
}

bool CallValueKinds::Fits(KindId kind, const CallStep& step) const {
  return MayHaveValues(step) && kinds_[Index(kind)].is_result == step.closes() &&
         kinds_[Index(kind)].function == function_of_frame_[step.function];
}

CallValueMatcher::CallValueMatcher(Reader& reader, const CallTrack& track,
                                   const CallSelection& selection, const CallValueKinds& kinds)
    : catalog_(reader.catalog()),
      kinds_(kinds),
      everything_{.filter = {.is_library_call = selection.filter.is_library_call}},
      walk_(reader, track, everything_) {}

const CallStep* CallValueMatcher::Peek(size_t ahead) {
  auto hold = [this](const CallStep& step) { steps_.push_back(step); };
  while (steps_.size() <= ahead && !walk_.done()) walk_.Advance(hold);
  return ahead < steps_.size() ? &steps_[ahead] : nullptr;
}

void CallValueMatcher::Add(const Event& values) {
  while (Peek(0) != nullptr && steps_.front().time_ns < values.time_ns) TakeStep();
  const auto* address = std::get_if<uint64_t>(values.values.data());
  if (address == nullptr || overcrowded_ns_ == values.time_ns) return;
  const auto stack_pointer = static_cast<uint32_t>(*address);

  // Of the earlier values at one place, only the last can still find its call.
  const auto is_earlier_here = [&](const Pending& each) {
    return each.stack_pointer == stack_pointer && each.time_ns < values.time_ns;
  };
  auto superseded = std::ranges::count_if(pending_, is_earlier_here) - 1;
  std::erase_if(pending_,
                [&](const Pending& each) { return is_earlier_here(each) && superseded-- > 0; });

  if (pending_.size() == kMostPending) {
    if (pending_.front().time_ns == values.time_ns) {
      overcrowded_ns_ = values.time_ns;
      return pending_.clear();
    }
    pending_.erase(pending_.begin());
  }
  ByteWriter packed;
  PackValues(values.values, packed);
  pending_.push_back({values.time_ns, stack_pointer, values.kind, packed.bytes()});
}

const Event* CallValueMatcher::Of(const CallStep& step) {
  while (Peek(0) != nullptr && steps_.front().time_ns <= step.time_ns) {
    const bool is_it = steps_.front().call == step.call && steps_.front().kind == step.kind;
    found_ = TakeStep();
    if (!is_it) continue;
    if (!found_) break;
    values_.resize(catalog_.kinds[found_->kind].fields.size());
    ByteCursor in(found_->packed);
    UnpackValues(in, values_);
    event_ = {.time_ns = found_->time_ns, .kind = found_->kind, .values = values_};
    return &event_;
  }
  return nullptr;
}

// Also forgets the values that the step shows to have no call.
std::optional<CallValueMatcher::Pending> CallValueMatcher::TakeStep() {
  const CallStep step = steps_.front();
  steps_.pop_front();
  if (pending_.empty()) return std::nullopt;
  std::optional<Pending> own = TakeValuesOf(step);
  std::erase_if(pending_, [&](const Pending& each) {
    if (step.kind == StepKind::kLoss) return true;
    if (each.time_ns >= step.time_ns) return false;
    if (BreaksTheTrace(step)) return true;
    // The calls of a signal handler begin after the values, and lie elsewhere on the stack.
    if (IsSeenExit(step) && each.time_ns > step.time_ns - step.duration_ns) return true;
    return (IsSeenEntry(step) || IsSeenExit(step)) && each.stack_pointer == step.stack_pointer;
  });
  return own;
}

std::optional<CallValueMatcher::Pending> CallValueMatcher::TakeValuesOf(const CallStep& step) {
  auto first = pending_.end();
  auto last = pending_.end();
  for (auto each = pending_.begin(); each != pending_.end(); ++each) {
    if (each->stack_pointer != step.stack_pointer) continue;
    const bool fits = kinds_.Fits(each->kind, step);
    if (each->time_ns < step.time_ns) {
      first = last = fits ? each : pending_.end();
    } else if (fits) {
      if (first == pending_.end()) first = each;
      last = each;
    }
  }
  if (first == pending_.end()) return std::nullopt;
  const auto own = first != last && RecursAtOnce(step) ? first : last;
  Pending taken = std::move(*own);
  pending_.erase(own);
  return taken;
}

// With a coarse clock, values of the step's own time may then be those of the next call.
bool CallValueMatcher::RecursAtOnce(const CallStep& step) {
  for (size_t ahead = 0; ahead < kMostPending; ++ahead) {
    const CallStep* next = Peek(ahead);
    if (next == nullptr || next->time_ns > step.time_ns) break;
    if (next->function == step.function && next->stack_pointer == step.stack_pointer) return true;
  }
  return false;
}

MergedCallValues::MergedCallValues(Reader& reader, std::unique_ptr<Reader> ahead,
                                   const CallSelection& selection, CallValueKinds kinds)
    : reader_(reader),
      ahead_(std::move(ahead)),
      next_(ahead_->Next()),
      selection_(selection),
      kinds_(std::move(kinds)) {
  for (const CallTrack* track : selection.tracks) unstarted_[track->task] = track;
}

const Event* MergedCallValues::Of(TaskId task, const CallStep& step) {
  if (!kinds_.MayHaveValues(step)) return nullptr;
  for (; next_ != nullptr && next_->time_ns <= step.time_ns; next_ = ahead_->Next()) {
    if (!kinds_.Describes(*next_)) continue;
    if (CallValueMatcher* matcher = MatcherAt(next_->time_ns, next_->task)) matcher->Add(*next_);
  }
  CallValueMatcher* matcher = MatcherAt(step.time_ns, task);
  return matcher != nullptr ? matcher->Of(step) : nullptr;
}

CallValueMatcher* MergedCallValues::MatcherAt(uint64_t time_ns, TaskId task) {
  for (; !ends_.empty() && ends_.top().first < time_ns; ends_.pop()) {
    matchers_.erase(ends_.top().second);
  }
  if (const auto found = matchers_.find(task); found != matchers_.end()) return found->second.get();
  const auto unstarted = unstarted_.extract(task);
  if (!unstarted) return nullptr;
  const CallTrack& track = *unstarted.mapped();
  ends_.emplace(track.blocks.back().time.to_ns, task);
  auto& matcher = matchers_[task];
  matcher = std::make_unique<CallValueMatcher>(reader_, track, selection_, kinds_);
  return matcher.get();
}

}  // namespace weft
