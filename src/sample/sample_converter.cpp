#include "sample/sample_converter.h"

#include <algorithm>
#include <ranges>

#include "base/units.h"
#include "sample/perf_event.h"

namespace weft {

SampleConverter::SampleConverter(Sink& sink, ModuleRegistry& modules, FrameNamer& namer,
                                 std::vector<KindId> kinds, uint64_t stack_size,
                                 std::unique_ptr<Symbolizer> vmlinux)
    : sink_(sink),
      modules_(modules),
      namer_(namer),
      kernel_(modules, std::move(vmlinux)),
      kinds_(std::move(kinds)),
      max_kernel_frames_(ReadPerfSetting("max_stack").value_or(PERF_MAX_STACK_DEPTH)),
      too_deep_{gap_kind::kTruncatedStacks, 1,
                fmt::format("stacks going on past the {} that was copied", FormatSize(stack_size)),
                stack_size < 63 << 10 ? "raise --stack-size, up to 64K"
                                      : "the kernel copies no more; the inner frames are right"},
      not_copied_{gap_kind::kTruncatedStacks, 1,
                  "stacks going on in memory that the kernel could not copy: a page that was never "
                  "touched or is being faulted in, or the stack below an alternate signal stack",
                  "none is needed for the inner frames, which are right"},
      no_rule_{
          gap_kind::kTruncatedStacks, 1,
          "stacks ending in code with neither unwind tables nor frame pointers, or 32-bit code",
          "build that code with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"},
      kernel_too_deep_{gap_kind::kTruncatedStacks, 1,
                       fmt::format("stacks with {} or more kernel frames", max_kernel_frames_),
                       "raise the sysctl kernel.perf_event_max_stack"},
      unknown_code_{gap_kind::kUnknownCode, 1,
                    "stacks passing through code that has no file, such as a JIT compiler's",
                    "weft cannot name that code; its callees and any callers shown are right"} {}

void SampleConverter::Convert(const PlacedSample& sample) {
  const std::vector<uint64_t>& kernel_frames = sample.raw.kernel_frames;
  StackId stack = kTruncatedStack;
  if (!kernel_frames.empty() && kernel_frames.size() >= max_kernel_frames_) {
    Note(kernel_too_deep_, sample);  // user frames would pass for callers of the outermost
  } else {
    stack = UserStack(sample);
  }
  for (size_t i = kernel_frames.size(); i-- > 0;) {
    const auto [module, offset] = kernel_.Locate(kernel_frames[i] - (i > 0 ? 1 : 0));
    stack = sink_.definitions().InternStack(stack, namer_.Intern(module, offset));
  }
  const Value period = sample.raw.period;
  sink_.Write({sample.time_ns, kinds_[sample.event], sample.task, stack, sample.cpu, {&period, 1}});
}

StackId SampleConverter::UserStack(const PlacedSample& sample) {
  const RawSample& raw = sample.raw;
  if (raw.user_state == RawSample::UserState::kNone) return kEmptyStack;
  // The rules are for this CPU's own registers, so 32-bit code gives only its innermost frame.
  const bool native = raw.user_state == RawSample::UserState::kNative;
  UnwindEnd end =
      Unwind(*sample.code, raw.registers, native ? raw.stack : std::string_view(), frames_);
  if (!native) end = UnwindEnd::kNoRule;
  if (end == UnwindEnd::kNoRule) Note(no_rule_, sample);
  if (end == UnwindEnd::kOutOfStack) Note(raw.stack_was_cut ? too_deep_ : not_copied_, sample);

  StackId stack = end == UnwindEnd::kRoot ? kEmptyStack : kTruncatedStack;
  bool all_known = true;
  for (const UnwoundFrame& frame : std::views::reverse(frames_)) {
    const LoadedModule* module = modules_.Find(ModuleId{frame.module});
    all_known = all_known && module != nullptr && module->symbolizer;
    stack =
        sink_.definitions().InternStack(stack, namer_.Intern(ModuleId{frame.module}, frame.offset));
  }
  if (!all_known) Note(unknown_code_, sample);
  return stack;
}

void SampleConverter::Note(Gap& gap, const PlacedSample& sample) {
  gap.time = TimeRange{sample.time_ns, sample.time_ns};
  sink_.NoteGap(gap);
}

}  // namespace weft
