#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "format/sink.h"
#include "jit/unseen_code.h"
#include "sample/placed_sample.h"
#include "symbols/frame_namer.h"
#include "symbols/kernel_code.h"

namespace weft {

// Unwinds a sample, and notes why a stack is not whole. Its stack bytes go no further.
class StackConverter : private GeneratedCodeGuide {
 public:
  // `stack_size` is what was copied at most. Kernel names come from `vmlinux` if it is not null.
  StackConverter(Sink& sink, ModuleRegistry& modules, FrameNamer& namer, uint64_t stack_size,
                 std::unique_ptr<Symbolizer> vmlinux);

  StackId Convert(const PlacedSample& sample);
  KernelSymbols& kernel_symbols() { return kernel_.symbols(); }

 private:
  StackId UserStack(const PlacedSample& sample);
  void NoteTruncation(UnwindEnd end, const PlacedSample& sample);
  void Note(Gap& gap, const PlacedSample& sample);
  int PidOf(const PlacedSample& sample) const;
  const Code* GeneratedCodeAt(const UnwoundFrame& frame) const;

  const CodeMap::Range* FindUnmapped(uint64_t address) override;
  std::optional<bool> HasFrame(const Code& code, uint64_t address) override;

  Sink& sink_;
  const ModuleRegistry& modules_;
  FrameNamer& namer_;
  KernelCode kernel_;
  size_t max_kernel_frames_;
  UnseenCode unseen_;
  const PlacedSample* sample_ = nullptr;  // while it is converted
  std::vector<UnwoundFrame> frames_;
  std::vector<FrameId> generated_frames_;
  Gap too_deep_, not_copied_, no_rule_, no_link_register_, unreadable_, other_word_size_,
      kernel_too_deep_, unknown_code_;
};

}  // namespace weft
