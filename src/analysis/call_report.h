#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "analysis/call_selection.h"
#include "analysis/report.h"

namespace weft {

// What `weft report` shows of calls. Its text belongs to the Catalog.
struct CallReport {
  Report::View view = Report::View::kTable;
  Grouping grouping = Grouping::kFunction;
  uint64_t calls = 0;
  uint64_t earlier_calls = 0;
  uint64_t traced_ns = 0;  // within any call, summed over threads
  std::vector<Row> functions;
  std::vector<Row> groups;  // if the grouping is not by function
  Labels labels;
  CallTree tree;  // empty in a table; weights are nanoseconds
};

// Sums calls in the ways that commands ask for. Each reads them anew.
class CallSums {
 public:
  using Tracks = std::span<const CallTrack* const>;

  // `progress` is given fractions from 0 to 1.
  CallSums(Reader& reader, const CallSelection& selection, std::function<void(double)> progress);

  Result<CallReport> MakeReport(const ReportRequest& request);

  // Calls deeper than `max_depth` are gathered in one node, [truncated].
  CallTree Tree(Tracks tracks, const Labels& labels, size_t max_depth = SIZE_MAX);

  // Without pairing them, or any filter.
  uint64_t CountAll();

 private:
  template <typename Visit>
  void Walk(Tracks tracks, Visit& visit);
  void NoteBlockRead();

  std::vector<Row> RowsByLabel(const Labels& labels);
  std::vector<Row> RowsByTask(bool by_thread);

  Reader& reader_;
  const CallSelection& selection_;
  std::function<void(double)> progress_;
  size_t block_count_ = 0;
  size_t blocks_read_ = 0;
};

}  // namespace weft
