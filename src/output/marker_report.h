// The part of `weft report` that is about markers, probes and pauses.
#pragma once

#include <string>

#include "output/json_writer.h"
#include "output/report_output.h"

namespace weft {

// "3 pauses by weft: 1.20 ms in all, 800 us at the longest".
std::string DescribePauses(const PauseSums& pauses);
void WritePauses(JsonWriter& json, const PauseSums& pauses);

void PrintMarkersHeading(Printer& out, const MarkerReport& report);
void PrintMarkersBody(Printer& out, const MarkerReport& report, const ReportContext& context);
void WriteMarkers(JsonWriter& json, const MarkerReport& report);

}  // namespace weft
