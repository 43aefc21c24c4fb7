#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "format/sink.h"
#include "sample/placed_sample.h"
#include "symbols/frame_namer.h"
#include "symbols/kernel_code.h"

namespace weft {

// Unwinds a sample and writes it as an event. Its stack bytes go no further.
class SampleConverter {
 public:
  // `kinds` are by the plan's events.
  SampleConverter(Sink& sink, ModuleRegistry& modules, FrameNamer& namer, std::vector<KindId> kinds,
                  uint64_t stack_size, std::unique_ptr<Symbolizer> vmlinux);

  void Convert(const PlacedSample& sample);

 private:
  StackId UserStack(const PlacedSample& sample);
  void Note(Gap& gap, const PlacedSample& sample);

  Sink& sink_;
  const ModuleRegistry& modules_;
  FrameNamer& namer_;
  KernelCode kernel_;
  std::vector<KindId> kinds_;
  size_t max_kernel_frames_;
  std::vector<UnwoundFrame> frames_;
  Gap too_deep_, not_copied_, no_rule_, unreadable_, other_word_size_, kernel_too_deep_,
      unknown_code_;
};

}  // namespace weft
