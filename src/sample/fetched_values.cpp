#include "sample/fetched_values.h"

#include <utility>

namespace weft {

std::vector<std::optional<std::string_view>> ReadFetchedValues(const Trap& trap,
                                                               const TraceFormat& format,
                                                               std::string_view payload) {
  const std::vector<TraceField>& fields = format.fields;
  // A string of over 4 KiB is given no room, and takes what the later ones and the sentinel had.
  bool last_is_cut = fields.size() > trap.fetches.size() && !fields.back().ContentIn(payload);
  std::vector<std::optional<std::string_view>> values(fields.size());
  const char* next_string = nullptr;
  for (size_t i = fields.size(); i-- > 0;) {
    std::optional<std::string_view>& value = values[i] = fields[i].ContentIn(payload);
    if (fields[i].type != FieldType::kString) continue;
    // A fault on the way to a string's address leaves it pointing at the next string.
    const char* const start = fields[i].BytesIn(payload).value_or(std::string_view()).data();
    if (std::exchange(next_string, start) == start) value.reset();
    if (value && std::exchange(last_is_cut, false)) value.reset();
    // The kprobes of some kernels write this in place of a string that faulted.
    if (trap.IsInKernel() && value == "(fault)") value.reset();
  }
  values.resize(trap.fetches.size());
  return values;
}

}  // namespace weft
