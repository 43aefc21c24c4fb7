#pragma once

#include "format/catalog.h"
#include "output/printer.h"

namespace weft {

// One event, from its kind's schema alone.
void PrintEvent(Printer& out, const Catalog& catalog, const Event& event, bool with_inlined);
void WriteEventJson(Printer& out, const Catalog& catalog, const Event& event, bool with_inlined);

}  // namespace weft
