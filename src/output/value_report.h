// `weft report --by-value` and `--histogram`.
#pragma once

#include "analysis/value_sums.h"
#include "output/report_output.h"

namespace weft {

void PrintValueReport(Printer& out, const ValueReport& report, const ReportContext& context);
void WriteValueReportJson(Printer& out, const ValueReport& report, const ReportContext& context);

// A bound of a bucket, or the least or greatest of the numbers.
Value NumberAsValue(const NumberHistogram& numbers, long double number);

}  // namespace weft
