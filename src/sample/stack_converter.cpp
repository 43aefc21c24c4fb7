#include "sample/stack_converter.h"

#include <algorithm>
#include <ranges>

#include "base/units.h"
#include "sample/perf_event.h"

namespace weft {
namespace {

// A sample with a period is the kernel's, which also tells of each mapping. A patched probe's is
// not.
bool HasAllMappings(const PlacedSample& sample) { return sample.raw.period != 0; }

}  // namespace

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
      no_link_register_{gap_kind::kTruncatedStacks, 1,
                        "waits in a function that keeps its return address in a register, which "
                        "/proc does not show",
                        "record as root, from before the wait begins"},
      unreadable_{gap_kind::kTruncatedStacks, 1, "stacks ending in a file that could not be read",
                  "see that file's missing_symbols gap"},
      other_word_size_{gap_kind::kTruncatedStacks, 1,
                       "stacks of 32-bit code, which weft does not unwind",
                       "record a 64-bit build to see callers"},
      kernel_too_deep_{gap_kind::kTruncatedStacks, 1,
                       fmt::format("stacks with {} or more kernel frames", max_kernel_frames_),
                       "raise the sysctl kernel.perf_event_max_stack"},
      unknown_code_{gap_kind::kUnknownCode, 1,
                    "stacks passing through code that has no file, and no mapping that weft saw",
                    "its callers are a guess from frame pointers; if records were lost, raise "
                    "--buffer-size"} {}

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
  sample_ = &sample;
  const UnwindEnd end =
      Unwind(*sample.code, raw.registers, native ? raw.stack : std::string_view(), frames_, this);
  if (!native) {
    Note(other_word_size_, sample);
  } else if (end != UnwindEnd::kRoot) {
    NoteTruncation(end, sample);
  }

  StackId stack = native && end == UnwindEnd::kRoot ? kEmptyStack : kTruncatedStack;
  bool all_known = true;
  JitNamer& generated = namer_.generated();
  const JitProcess* generator = nullptr;
  generated_frames_.clear();
  for (const UnwoundFrame& frame : std::views::reverse(frames_)) {
    const ModuleId id{frame.module};
    const ModuleHandle module = modules_.Find(id);
    const bool has_file = module != nullptr && module->symbolizer;
    const Code* code = has_file ? nullptr : GeneratedCodeAt(frame);
    if (code == nullptr) {
      all_known = all_known && has_file;
      stack = sink_.definitions().InternStack(stack, namer_.Intern(id, frame.offset));
      continue;
    }
    if (generator == nullptr) {
      generator = code->generator.get();
      generated.Prepare(code->generator, sample.time_ns);
    }
    generated_frames_.push_back(generated.Intern(*generator, id, frame.offset, sample.time_ns));
    stack = sink_.definitions().InternStack(stack, generated_frames_.back());
  }
  if (!all_known) Note(unknown_code_, sample);
  if (generator != nullptr) generated.CountStack(*generator, generated_frames_, sample.time_ns);
  return stack;
}

void StackConverter::NoteTruncation(UnwindEnd end, const PlacedSample& sample) {
  if (end == UnwindEnd::kUnreadable) return Note(unreadable_, sample);
  // Further out, the register came from a signal frame, and not from /proc.
  if (end == UnwindEnd::kNoLinkRegister && frames_.size() == 1)
    return Note(no_link_register_, sample);
  const bool is_out_of_stack = end == UnwindEnd::kOutOfStack;
  const Code* last = frames_.empty() ? nullptr : GeneratedCodeAt(frames_.back());
  // A link far from the copy is no frame pointer, however deep the stack is.
  if (is_out_of_stack && sample.raw.stack_was_cut && (last == nullptr || frames_.size() > 16)) {
    return Note(too_deep_, sample);
  }
  if (last == nullptr) return Note(is_out_of_stack ? not_copied_ : no_rule_, sample);
  const JitRuntime& runtime = last->generator->runtime();
  Gap gap{gap_kind::kTruncatedStacks, 1,
          fmt::format("stacks ending in code that {} generated, where no frame pointer leads on",
                      runtime.name),
          std::string(runtime.for_frames)};
  Note(gap, sample);
}

int StackConverter::PidOf(const PlacedSample& sample) const {
  const Catalog& catalog = sink_.definitions().catalog();
  return catalog.processes[catalog.tasks[sample.task].process].pid;
}

const Code* StackConverter::GeneratedCodeAt(const UnwoundFrame& frame) const {
  if (frame.module != 0) return GeneratedCodeOf(frame, *sample_->code);
  const CodeMap::Range* range = unseen_.Known(PidOf(*sample_), frame.offset);
  return range != nullptr && !HasAllMappings(*sample_) ? &range->value : nullptr;
}

const CodeMap::Range* StackConverter::FindUnmapped(uint64_t address) {
  if (HasAllMappings(*sample_)) return nullptr;
  return unseen_.Find(PidOf(*sample_), address, sample_->time_ns);
}

std::optional<bool> StackConverter::HasFrame(const Code& code, uint64_t address) {
  namer_.generated().Prepare(code.generator, sample_->time_ns);
  return code.generator->HasFrame(address, sample_->time_ns);
}

void StackConverter::Note(Gap& gap, const PlacedSample& sample) {
  if (sample.is_inner_part && gap.kind == gap_kind::kTruncatedStacks) return;
  gap.time = TimeRange{sample.time_ns, sample.time_ns};
  sink_.NoteGap(gap);
}

}  // namespace weft
