#pragma once

#include <string_view>

#include "analysis/merged_calls.h"
#include "format/catalog.h"
#include "output/json_writer.h"
#include "output/kind_text.h"
#include "output/printer.h"

namespace weft {

// Entries and exits as `weft script` lists them: one line of text or of JSON for each.
class StepWriter {
 public:
  StepWriter(Printer& out, const Catalog& catalog, bool json)
      : out_(out), catalog_(catalog), as_json_(json), kinds_(TextOfKinds(catalog)), json_(out) {}

  void Write(const ThreadStep& at);

 private:
  void WriteText(const ThreadStep& at, std::string_view type);
  void WriteJson(const ThreadStep& at, std::string_view type);

  Printer& out_;
  const Catalog& catalog_;
  bool as_json_;
  std::vector<KindText> kinds_;
  JsonWriter json_;
};

// Empty for the steps that only frame a time range.
std::string_view TypeOfStep(const CallStep& step);

// Of a kExit that has a type.
std::string_view EndingKey(Ending ending);

std::string_view ModuleOfCall(const Catalog& catalog, uint32_t frame);

// The function that a call belongs to, whatever is inlined at its entry.
std::string_view CalledName(const Catalog& catalog, uint32_t frame);

}  // namespace weft
