#include "inject/earlier_runtime.h"

#include "process/procfs.h"

namespace weft {

bool IsTraceArea(const MappedRange& range) { return range.name == "/memfd:weft (deleted)"; }

// Stubs just below it may share its mapping, but its own data follows it.
std::optional<RuntimePlace> FindRuntime(const ProcessMemory& memory, const MemoryMap& map) {
  const Result<const RuntimeImage*> image = RuntimeImage::Get();
  if (!image.ok()) return std::nullopt;
  for (const MappedRange& range : map.ranges()) {
    if (!range.is_code || !range.name.empty() || range.end - range.start < kRuntimeCodeSize)
      continue;
    const uint64_t base = range.end - kRuntimeCodeSize;
    if (memory.Read(base, (*image)->bytes.size()) == (*image)->bytes) {
      return RuntimePlace{*image, base};
    }
  }
  return std::nullopt;
}

std::optional<int> FindLiveRecorder(const ProcessMemory& memory, const MemoryMap& map) {
  for (const MappedRange& range : map.ranges()) {
    if (!IsTraceArea(range) || range.file_offset != 0) continue;
    const uint32_t thread =
        memory.ReadValue<uint32_t>(range.start + offsetof(AreaHeader, recorder)).value_or(0);
    if (thread != 0 && (thread & kRecorderGone) == 0) {
      return ProcessOfThread(static_cast<int>(thread)).value_or(0);
    }
  }
  return std::nullopt;
}

std::vector<AddressRange> TraceAreaRanges(const MemoryMap& map) {
  std::vector<AddressRange> ranges;
  for (const MappedRange& range : map.ranges()) {
    if (!IsTraceArea(range)) continue;
    if (ranges.empty() || ranges.back().end != range.start) ranges.push_back({range.start});
    ranges.back().end = range.end;
  }
  return ranges;
}

}  // namespace weft
