#include "sample/stack_converter.h"

#include <algorithm>
#include <ranges>

#include "base/units.h"
#include "sample/perf_event.h"

namespace weft {

StackConverter::StackConverter(Sink& sink, ModuleRegistry& modules, FrameNamer& namer,
                               uint64_t stack_size, std::unique_ptr<Symbolizer> vmlinux)
    : sink_(sink),
      modules_(modules),
      namer_(namer),
      kernel_(modules, std::move(vmlinux)),
      max_kernel_frames_(ReadPerfSetting("max_stack").value_or(PERF_MAX_STACK_DEPTH)),
      too_deep_{gap_kind::kTruncatedStacks, 1,
                fmt::format("stacks going on past the {} that was copied", FormatSize(stack_size)),
                stack_size < 63 << 10 ? "raise --stack-size, up to 64K"
                                      : "the kernel copies no more; the inner frames are right"},
      not_copied_{gap_kind::kTruncatedStacks, 1,
                  "stacks going on where the kernel could not copy: past a page that was never "
                  "touched, such as a large local buffer's, or below an alternate signal stack",
                  "building with -fstack-clash-protection makes a function touch all of its frame"},
      no_rule_{gap_kind::kTruncatedStacks, 1,
               "stacks ending in code with neither unwind tables nor a frame pointer",
               "build that code with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"},
      unreadable_{gap_kind::kTruncatedStacks, 1, "stacks ending in a file that could not be read",
                  "see that file's missing_symbols gap"},
      other_word_size_{gap_kind::kTruncatedStacks, 1,
                       "stacks of 32-bit code, which weft does not unwind",
                       "record a 64-bit build to see callers"},
      kernel_too_deep_{gap_kind::kTruncatedStacks, 1,
                       fmt::format("stacks with {} or more kernel frames", max_kernel_frames_),
                       "raise the sysctl kernel.perf_event_max_stack"},
      unknown_code_{gap_kind::kUnknownCode, 1,
                    "stacks passing through code that has no file, such as a JIT compiler's",
                    "weft cannot name that code. Its callers are a guess from frame pointers, "
                    "which skips one wherever that code keeps none; have its runtime keep them"} {}

StackId StackConverter::Convert(const PlacedSample& sample) {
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
  return stack;
}

StackId StackConverter::UserStack(const PlacedSample& sample) {
  const RawSample& raw = sample.raw;
  if (raw.user_state == RawSample::UserState::kNone) return kEmptyStack;
  // The rules are for this CPU's own registers, so 32-bit code gives only its innermost frame.
  const bool native = raw.user_state == RawSample::UserState::kNative;
  const UnwindEnd end =
      Unwind(*sample.code, raw.registers, native ? raw.stack : std::string_view(), frames_);
  if (!native) {
    Note(other_word_size_, sample);
  } else if (end == UnwindEnd::kOutOfStack) {
    Note(raw.stack_was_cut ? too_deep_ : not_copied_, sample);
  } else if (end != UnwindEnd::kRoot) {
    Note(end == UnwindEnd::kUnreadable ? unreadable_ : no_rule_, sample);
  }

  StackId stack = native && end == UnwindEnd::kRoot ? kEmptyStack : kTruncatedStack;
  bool all_known = true;
  for (const UnwoundFrame& frame : std::views::reverse(frames_)) {
    const ModuleHandle module = modules_.Find(ModuleId{frame.module});
    all_known = all_known && module != nullptr && module->symbolizer;
    stack =
        sink_.definitions().InternStack(stack, namer_.Intern(ModuleId{frame.module}, frame.offset));
  }
  if (!all_known) Note(unknown_code_, sample);
  return stack;
}

void StackConverter::Note(Gap& gap, const PlacedSample& sample) {
  gap.time = TimeRange{sample.time_ns, sample.time_ns};
  sink_.NoteGap(gap);
}

}  // namespace weft
