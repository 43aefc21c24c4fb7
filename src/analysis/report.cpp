#include "analysis/report.h"

namespace weft {

Result<Report> MakeReport(const ReportRequest& request, const Catalog& catalog,
                          const Profile& profile) {
  Labels labels(catalog, Labels::By::kFunction, request.with_inlined);
  CallTree tree(catalog, labels, profile);
  std::vector<Row> functions = RowsOf(tree, labels);
  Report report{request.tree ? Report::View::kTree : Report::View::kTable,
                request.grouping,
                profile.total,
                std::move(functions),
                {},
                std::move(labels),
                std::move(tree)};
  if (request.grouping != Grouping::kFunction) {
    report.groups = RowsBy(request.grouping, catalog, profile, request.with_inlined);
  }
  SortSampleRows(report.functions, request.order);
  SortSampleRows(report.groups, request.order);
  if (request.callers) {
    WEFT_ASSIGN(const std::vector<bool> selected, report.labels.Select(*request.callers));
    report.view = Report::View::kCallers;
    report.tree = report.tree.Callers(selected);
  }
  return report;
}

}  // namespace weft
