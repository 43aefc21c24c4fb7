#include "pairing/call_pairer.h"

#include <algorithm>
#include <ranges>

namespace weft {
namespace {

Ending LikeliestEnding(const SuspendedChain& chain, const OpenCall& call, bool overwritten) {
  if (call.number <= chain.numbered_at_loss) return Ending::kLost;
  return chain.own_stack && !overwritten ? Ending::kSuspended : Ending::kUnwound;
}

}  // namespace

CallPairer::CallPairer(std::function<bool(uint32_t)> is_library_call)
    : is_library_call_(std::move(is_library_call)) {}

StackPlace CallPairer::PlaceOf(uint32_t function, uint32_t stack_pointer) const {
  return PlaceOnStack(stack_pointer, IsLibraryCall(function));
}

// Of two open calls at one place, which takes a wrong guess, the index keeps the inner.
void CallPairer::IndexOpenCalls() {
  while (places_.size() < depth_) {
    const OpenCall& call = calls_[places_.size() + 1];
    places_.push_back(PlaceOf(call.function, call.stack_pointer));
    depth_at_[places_.back()] = places_.size();
  }
}

void CallPairer::Push(const OpenCall& call, bool other_stack, CallStep step) {
  if (++depth_ == calls_.size()) calls_.resize(std::min(calls_.size() * 2, kMaxDepth + 1));
  calls_[depth_] = call;
  if (depth_ == 1) calls_[0].stack_pointer = call.stack_pointer + 1;
  if (other_stack) stack_starts_.push_back(depth_);
  // So that its exit comes to Pop.
  if (other_stack || call.number <= numbered_at_join_) IndexOpenCalls();
  step.other_stack = other_stack;
  inferred_.push_back(step);
}

void CallPairer::Pop() {
  if (places_.size() == depth_) {
    depth_at_.erase(places_.back());
    places_.pop_back();
  }
  if (!stack_starts_.empty() && stack_starts_.back() == depth_) stack_starts_.pop_back();
  --depth_;
}

// The depth from which the innermost open calls are surely on one stack.
size_t CallPairer::StartOfInnermostChain(size_t outermost) const {
  if (!stack_starts_.empty()) outermost = std::max(outermost, stack_starts_.back());
  size_t start = depth_;
  while (start > outermost &&
         calls_[start - 1].stack_pointer - calls_[start].stack_pointer <= kNearOnStack) {
    --start;
  }
  return start;
}

// Leaves `depth` calls open.
void CallPairer::SuspendBelow(size_t depth) {
  IndexOpenCalls();
  while (depth_ > depth) {
    const size_t start = StartOfInnermostChain(depth + 1);
    SuspendedChain chain{.since_ns = now_ns_,
                         .caller_depth = start - 1,
                         .caller_number = calls_[start - 1].number,
                         .own_stack = !stack_starts_.empty() && stack_starts_.back() == start,
                         .numbered_at_loss = numbered_at_loss_};
    chain.links.resize(depth_ - start + 1);
    for (SuspendedChain::Link& link : std::views::reverse(chain.links)) {
      link = {calls_[depth_], places_.back()};
      if (const auto older = suspended_.At(link.place)) Abandon(*older, true);
      inferred_.push_back(
          link.call.Step(StepKind::kSuspend, now_ns_, LikeliestEnding(chain, link.call, false)));
      Pop();
    }
    suspended_.Add(std::move(chain));
  }
  while (suspended_.size() > kMaxSuspended) Abandon(suspended_.Oldest(), false);
}

// The call at `depth` is surely gone, and with it what it called on the same stack.
void CallPairer::UnwindFrom(size_t depth) {
  for (size_t start = 0; (start = StartOfInnermostChain(depth)) > depth;) SuspendBelow(start - 1);
  while (depth_ >= depth) {
    const OpenCall& call = calls_[depth_];
    inferred_.push_back(
        call.Step(StepKind::kExit, now_ns_,
                  call.number <= numbered_at_loss_ ? Ending::kLost : Ending::kUnwound));
    Pop();
  }
}

// Makes that call the innermost open one.
void CallPairer::Resume(SuspendedCalls::Position position) {
  std::optional<SuspendedChain> callees;
  if (position.link + 1 < position.chain->links.size()) {
    callees = suspended_.TakeFrom({position.chain, position.link + 1});
    callees->own_stack = false;
    callees->caller_number = UINT64_MAX;
  }
  const SuspendedChain chain = suspended_.TakeFrom({position.chain, 0});
  if (callees) suspended_.Add(*std::move(callees));

  // One coroutine runs at a time, nested in the calls on the thread's own stack.
  const bool caller_is_open =
      chain.caller_depth <= depth_ && calls_[chain.caller_depth].number == chain.caller_number;
  if (caller_is_open && !chain.own_stack) {
    SuspendBelow(chain.caller_depth);
  } else if (!stack_starts_.empty()) {
    SuspendBelow(stack_starts_.front() - 1);
  }
  if (depth_ + chain.links.size() > kMaxDepth) SuspendBelow(0);

  bool other_stack = chain.own_stack || !caller_is_open;
  for (const SuspendedChain::Link& link : chain.links) {
    OpenCall call = link.call;
    call.start_ns += now_ns_ - chain.since_ns;
    Push(call, std::exchange(other_stack, false), call.Step(StepKind::kResume, now_ns_));
  }
}

void CallPairer::Abandon(SuspendedCalls::Position position, bool overwritten) {
  const SuspendedChain chain = suspended_.TakeFrom(position);
  for (const SuspendedChain::Link& link : std::views::reverse(chain.links)) {
    if (!link.seen) continue;
    CallStep step = link.call.Step(StepKind::kAbandon, chain.since_ns,
                                   LikeliestEnding(chain, link.call, overwritten));
    step.time_ns = now_ns_;
    inferred_.push_back(step);
  }
}

void CallPairer::ApplyMark(ThreadMark mark, uint64_t time_ns) {
  listing_ = mark == ThreadMark::kJoined;
  join_ns_ = listing_ ? std::optional(time_ns) : std::nullopt;
  switch (mark) {
    case ThreadMark::kEventsLost:
      // The open calls stay, as the outer ones will still return.
      numbered_at_loss_ = last_number_;
      tail_target_ = {};
      return inferred_.push_back({.time_ns = time_ns, .kind = StepKind::kLoss});
    case ThreadMark::kExited: return EndAll(Ending::kExited, time_ns);
    case ThreadMark::kReplaced: return EndAll(Ending::kReplaced, time_ns);
    case ThreadMark::kKilled: return EndAll(Ending::kKilled, time_ns);
    case ThreadMark::kLeftRunning:
    case ThreadMark::kJoined: return EndAll(Ending::kRunning, time_ns);
  }
}

void CallPairer::EndAll(Ending ending, uint64_t time_ns) {
  now_ns_ = time_ns;
  tail_target_ = {};
  while (!suspended_.empty()) Abandon(suspended_.Oldest(), false);
  for (; depth_ > 0; Pop()) {
    inferred_.push_back(calls_[depth_].Step(StepKind::kExit, time_ns, ending));
  }
}

void CallPairer::ReenterAll(uint64_t time_ns) {
  suspended_.ForgetThePast();
  for (size_t depth = 1; depth <= depth_; ++depth) {
    calls_[depth].start_ns = time_ns;
    CallStep& step = inferred_.emplace_back(calls_[depth].Step(StepKind::kEnter, time_ns));
    step.began_earlier = true;
    step.other_stack = std::ranges::binary_search(stack_starts_, depth);
  }
}

}  // namespace weft
