#include "sample/sample_options.h"

#include "base/text.h"
#include "base/units.h"

namespace weft {
namespace {

Result<uint64_t> ParseStackSize(std::string_view text) {
  WEFT_ASSIGN(const uint64_t size, ParseSize(text));
  if (size > 64 << 10) return Misuse("the kernel copies no more than 64K; write 64K or less");
  return std::min((size + 7) & ~uint64_t{7}, kLargestStackCopy);
}

Result<uint64_t> ParseBufferSize(std::string_view text) {
  WEFT_ASSIGN(const uint64_t size, ParseSize(text));
  if (size == 0 || size > 1 << 30) return Misuse("'{}' is out of range; write up to 1G", text);
  return size;
}

Result<uint64_t> ParsePositive(std::string_view text) { return ParseCount(text, 1, INT64_MAX); }

}  // namespace

void SampleOptions::Declare(Options& options) {
  options.Heading("Sampling");
  options.Flag("--sample", "sample stacks (the default)", requested);
  options.Add("-e,--event", "EVENT,...", "what to sample, or tracepoints; see weft list events",
              [this](std::string_view list) {
                for (const std::string_view name : Split(list, ','))
                  events.emplace_back(Trim(name));
                return Ok();
              });
  options.Parsed("-F,--freq", "HZ", "samples a second (default: 999)", frequency, ParsePositive);
  options.Parsed("-c,--count", "N", "take a sample every N events instead", period, ParsePositive);
  options.Parsed("--stack-size", "SIZE", "stack copied for each sample (default: 32K, most: 64K)",
                 stack_size, ParseStackSize);
  options.Parsed("--buffer-size", "SIZE", "the kernel's ring for each CPU (default: by the rate)",
                 buffer_size, ParseBufferSize);
  options.Add("-g", "", "accepted as in perf; stacks are always recorded",
              [](std::string_view) { return Ok(); });
}

}  // namespace weft
