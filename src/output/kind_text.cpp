#include "output/kind_text.h"

#include "analysis/call_values.h"
#include "base/text.h"
#include "format/standard_kinds.h"
#include "output/field_names.h"

namespace weft {

KindText::KindText(const EventKind& kind)
    : schema(kind),
      first_shown(FirstShownField(kind)),
      printable_type(Printable(kind.type)),
      printable_name(Printable(kind.name)) {
  if (kind.type == kMarkerType) role = kMarkerRoleNames[static_cast<size_t>(RoleOf(kind))];
  for (const Field& field : kind.fields) keys.push_back(ValidUtf8(field.name));
  keys = DistinctNames(std::move(keys));
  for (const std::string& key : keys) printable_keys.push_back(Printable(key));
}

void KindText::AppendFields(const Event& event, std::string& line) const {
  for (size_t i = first_shown; i < keys.size(); ++i) {
    line.append(" ").append(printable_keys[i]).append("=");
    AppendJsonValue(schema.fields[i], event.values[i], line);
  }
}

std::string KindText::ListFields(const Event& event) const {
  std::string list;
  for (size_t i = first_shown; i < keys.size(); ++i) {
    list.append(i > first_shown ? ", " : "").append(printable_keys[i]).append("=");
    AppendJsonValue(schema.fields[i], event.values[i], list);
  }
  return list;
}

void KindText::WriteFields(const Event& event, JsonWriter& json) const {
  for (size_t i = first_shown; i < keys.size(); ++i) {
    json.Key(keys[i]).FieldValue(schema.fields[i], event.values[i]);
  }
}

std::vector<KindText> TextOfKinds(const Catalog& catalog) {
  return {catalog.kinds.begin(), catalog.kinds.end()};
}

}  // namespace weft
