#include "sample/state_writer.h"

#include <ranges>

#include "sample/system_calls.h"
#include "symbols/hidden_code.h"

namespace weft {
namespace {

std::string NameOfStateFrame(RunState state, std::string_view system_call) {
  if (state == RunState::kRunning) return "[running, unsampled]";
  if (state == RunState::kRunnable) return "[waiting for a CPU]";
  return system_call.empty() ? "[blocked]" : fmt::format("[blocked in {}]", system_call);
}

Value TextOrNull(std::string_view text) { return text.empty() ? Value() : Value(text); }

}  // namespace

StateWriter::StateWriter(Sink& sink, ModuleRegistry& modules, StackConverter& stacks)
    : sink_(sink),
      stacks_(stacks),
      frame_pointers_(modules),
      module_(modules.AddWithoutFile({std::string(kStateModule)}, nullptr)->id) {
  for (size_t i = 0; i < state_kinds_.size(); ++i) {
    state_kinds_[i] = sink.definitions().AddKind(StateKind(static_cast<RunState>(i)));
  }
  for (size_t i = 0; i < wakeup_kinds_.size(); ++i) {
    wakeup_kinds_[i] = sink.definitions().AddKind(WakeupKind(static_cast<WakeCause>(i)));
  }
}

void StateWriter::Place(PlacedSample sample, WaitPlace& place) {
  // While weft steers a thread, its registers lead to no caller.
  const CodeMap::Range* range = sample.code->Find(sample.raw.registers.pc);
  if (range != nullptr && HiddenCode::IsDetour(range->value)) {
    sample.raw.user_state = RawSample::UserState::kNone;
  }
  place.is_known = true;
  place.system_call = SystemCallIn(sample.raw.kernel_frames);
  place.frames.clear();
  StackId stack = place.stack = stacks_.Convert(sample);
  for (const auto& nodes = sink_.definitions().catalog().stacks; stack != kEmptyStack;
       stack = nodes[stack].caller) {
    place.frames.push_back(nodes[stack].frame);
  }
}

void StateWriter::Place(PlacedSample sample, int64_t system_call, WaitPlace& place) {
  RawSample& raw = sample.raw;
  if (raw.user_state == RawSample::UserState::kNative) {
    // /proc does not say how wide the registers are, and 32-bit code numbers its calls otherwise.
    const auto& ranges = sample.code->ranges();
    if (!ranges.empty() && ranges.back().end <= uint64_t{1} << 32) {
      raw.user_state = RawSample::UserState::kOtherWordSize;
      system_call = -1;
    } else {
      frame_pointers_.Complete(sample);
    }
  }
  Place(std::move(sample), place);
  place.system_call = SystemCallNumbered(system_call);
}

void StateWriter::Write(Event when, RunState state, const WaitPlace& place) {
  const bool is_blocked = state == RunState::kBlocked;
  const std::string_view system_call = is_blocked && place.is_known ? place.system_call : "";
  if (state != RunState::kEnded) {
    StackId caller = kEmptyStack;
    if (state != RunState::kRunning) caller = place.is_known ? StackOf(place) : kTruncatedStack;
    when.stack = sink_.definitions().InternStack(caller, FrameOf(state, system_call));
  }
  const Value value = TextOrNull(system_call);
  if (is_blocked) when.values = {&value, 1};
  when.kind = state_kinds_[static_cast<size_t>(state)];
  sink_.Write(when);
}

void StateWriter::Write(Event when, const Waking& waking) {
  const std::array values = {waking.tid > 0 ? Value(int64_t{waking.tid}) : Value(),
                             TextOrNull(waking.thread_name)};
  when.kind = wakeup_kinds_[static_cast<size_t>(waking.cause)];
  when.stack = StackOf(waking.place);
  when.values = values;
  sink_.Write(when);
}

StackId StateWriter::StackOf(const WaitPlace& place) {
  const auto& nodes = sink_.definitions().catalog().stacks;
  StackId stack = place.stack;
  const auto is_next = [&](FrameId frame) {
    return nodes[std::exchange(stack, nodes[stack].caller)].frame == frame;
  };
  if (Index(stack) < nodes.size() && std::ranges::all_of(place.frames, is_next) &&
      stack == kEmptyStack) {
    return place.stack;
  }
  stack = kEmptyStack;
  for (const FrameId frame : std::views::reverse(place.frames)) {
    stack =
        frame == kTruncatedFrame ? kTruncatedStack : sink_.definitions().InternStack(stack, frame);
  }
  return stack;
}

FrameId StateWriter::FrameOf(RunState state, std::string_view system_call) {
  FrameId& frame = state_frames_[{state, system_call}];
  if (frame != FrameId{}) return frame;
  CatalogBuilder& definitions = sink_.definitions();
  // Merged files take frames of one module and offset for the same, so the offset says which it is.
  const auto call = std::ranges::find(kSystemCalls, system_call, &NumberedCall::name);
  const uint64_t number = call != kSystemCalls.end() ? call->number + 1 : 0;
  frame = definitions.InternFrame(module_, (number << 2) | static_cast<uint64_t>(state)).first;
  definitions.SetFunction(frame, {definitions.InternString(NameOfStateFrame(state, system_call))});
  return frame;
}

// A sample has no register with the call's number, but its entry point is among the outer frames.
std::string_view StateWriter::SystemCallIn(const std::vector<uint64_t>& kernel_frames) {
  for (const uint64_t address :
       kernel_frames | std::views::reverse | std::views::take(kDeepestEntryPoint)) {
    const auto [served, is_new] = call_served_at_.try_emplace(address);
    if (const auto symbol = is_new ? stacks_.kernel_symbols().Find(address - 1) : std::nullopt) {
      served->second = SystemCallServedBy(symbol->name);
    }
    if (!served->second.empty()) return served->second;
  }
  return "";
}

}  // namespace weft
