#include "output/kind_text.h"

#include "base/text.h"
#include "format/standard_kinds.h"
#include "output/field_names.h"
#include "output/json_writer.h"

namespace weft {

KindText::KindText(const EventKind& kind)
    : schema(kind), printable_type(Printable(kind.type)), printable_name(Printable(kind.name)) {
  if (kind.type == kMarkerType) role = kMarkerRoleNames[static_cast<size_t>(RoleOf(kind))];
  for (const Field& field : kind.fields) keys.push_back(ValidUtf8(field.name));
  keys = DistinctNames(std::move(keys));
  for (const std::string& key : keys) printable_keys.push_back(Printable(key));
}

void KindText::AppendFields(const Event& event, std::string& line) const {
  for (size_t i = 0; i < keys.size(); ++i) {
    line.append(" ").append(printable_keys[i]).append("=");
    AppendJsonValue(schema.fields[i], event.values[i], line);
  }
}

std::vector<KindText> TextOfKinds(const Catalog& catalog) {
  return {catalog.kinds.begin(), catalog.kinds.end()};
}

}  // namespace weft
