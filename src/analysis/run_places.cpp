#include "analysis/run_places.h"

#include "format/run_start.h"

namespace weft {

std::vector<PlacedRun> PlaceRuns(const RecordingInfo& info) {
  std::vector<MergedFile> files = info.files;
  if (files.empty()) files.push_back({.run_count = info.runs.size()});
  std::vector<PlacedRun> placed;
  std::span<const Run> rest = info.runs;
  for (const MergedFile& file : files) {
    uint64_t end_ns = 0;
    for (const Run& run : rest.first(file.run_count)) {
      const uint64_t start_ns = StartOfRun(run, rest.front(), end_ns);
      placed.push_back({file.start_ns + start_ns, &run, file.origin});
      end_ns = start_ns + run.duration_ns;
    }
    rest = rest.subspan(file.run_count);
  }
  return placed;
}

}  // namespace weft
