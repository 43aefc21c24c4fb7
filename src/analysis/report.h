#pragma once

#include <optional>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/rows.h"
#include "base/pattern.h"

namespace weft {

struct ReportRequest {
  Grouping grouping = Grouping::kFunction;
  bool tree = false;
  std::optional<Pattern> callers;
  bool with_inlined = true;
  Column order = Column::kSelf;
};

// All that `weft report` shows of one profile. Its text belongs to the Catalog.
struct Report {
  enum class View : uint8_t { kTable, kTree, kCallers };

  View view;
  Grouping grouping;
  Cost total;
  std::vector<Row> functions;
  std::vector<Row> groups;  // if the grouping is not by function
  Labels labels;
  CallTree tree;  // of callers, in that view
};

Result<Report> MakeReport(const ReportRequest& request, const Catalog& catalog,
                          const Profile& profile);

}  // namespace weft
