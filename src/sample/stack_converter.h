#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "format/sink.h"
#include "sample/placed_sample.h"
#include "symbols/frame_namer.h"
#include "symbols/kernel_code.h"

namespace weft {

// Unwinds a sample, and notes why a stack is not whole. Its stack bytes go no further.
class StackConverter {
 public:
  // `stack_size` is what was copied at most. Kernel names come from `vmlinux` if it is not null.
  StackConverter(Sink& sink, ModuleRegistry& modules, FrameNamer& namer, uint64_t stack_size,
                 std::unique_ptr<Symbolizer> vmlinux);

  StackId Convert(const PlacedSample& sample);

 private:
  StackId UserStack(const PlacedSample& sample);
  void Note(Gap& gap, const PlacedSample& sample);

  Sink& sink_;
  const ModuleRegistry& modules_;
  FrameNamer& namer_;
  KernelCode kernel_;
  size_t max_kernel_frames_;
  std::vector<UnwoundFrame> frames_;
  Gap too_deep_, not_copied_, no_rule_, unreadable_, other_word_size_, kernel_too_deep_,
      unknown_code_;
};

}  // namespace weft
