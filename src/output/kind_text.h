#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "format/catalog.h"
#include "output/json_writer.h"

namespace weft {

// What outputs show of one kind of event, worked out once.
struct KindText {
  explicit KindText(const EventKind& kind);

  // Appends " name=value" for each field, with values as in JSON.
  void AppendFields(const Event& event, std::string& line) const;
  // "name=value, name=value".
  std::string ListFields(const Event& event) const;
  // Into an object that is open.
  void WriteFields(const Event& event, JsonWriter& json) const;

  const EventKind& schema;
  size_t first_shown;     // of its fields
  std::string_view role;  // empty unless it is a marker
  std::string printable_type;
  std::string printable_name;
  std::vector<std::string> keys;  // of its fields; they all differ
  std::vector<std::string> printable_keys;
};

// By KindId.
std::vector<KindText> TextOfKinds(const Catalog& catalog);

}  // namespace weft
