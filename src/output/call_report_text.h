#pragma once

#include "output/report_output.h"

namespace weft {

void PrintCallsHeading(Printer& out, const CallReport& report, const ReportContext& context);
void PrintCallsBody(Printer& out, const CallReport& report, const ReportContext& context);

}  // namespace weft
