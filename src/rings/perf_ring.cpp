#include "rings/perf_ring.h"

#include <unistd.h>

#include "base/bytes.h"

namespace weft {

PerfRing::PerfRing(Mapping mapping)
    : mapping_(std::move(mapping)),
      data_(std::string_view(static_cast<const char*>(mapping_.data()), mapping_.size())
                .substr(getpagesize())) {}

std::string_view PerfRing::RecordAt(uint64_t tail, uint64_t head) {
  // Records are 8-byte aligned, so a header never wraps.
  const std::string_view to_end = data_.substr(tail & (data_.size() - 1));
  const size_t size = ByteCursor(to_end).Fixed<perf_event_header>().size;
  if (size < sizeof(perf_event_header) || size > head - tail) return {};
  if (size <= to_end.size()) return to_end.substr(0, size);
  unwrapped_.assign(to_end).append(data_.substr(0, size - to_end.size()));
  return unwrapped_;
}

}  // namespace weft
