#include "trace/marker_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"

namespace weft {
namespace {

std::string IdentityOf(const ValueLayout& layout) {
  ByteWriter out;
  out.String(layout.kind.name);
  for (const auto& [key, value] : layout.kind.attributes) out.String(value);
  for (const Field& field : layout.kind.fields) out.String(field.name);
  for (const ValueLayout::Word& word : layout.words) out.Fixed(word);
  out.Varint(layout.value_slots);
  return out.bytes();
}

}  // namespace

ValueSite MarkerTable::Enrol(const MarkerSite& site) {
  ValueSite enrolled{.address = site.address, .semaphore = site.semaphore};
  ValueLayout layout;
  std::vector<Field> fields;
  std::vector<Operand> lengths;
  for (const MarkerValue& value : site.values) {
    const bool is_string = value.type == FieldType::kString;
    ValueLayout::Word& word = layout.words.emplace_back(ValueLayout::Word{.type = value.type});
    if (is_string) {
      layout.has_strings = true;
      word.longest = std::min(value.longest, kLongestMarkerString);
      // One byte more shows whether weft's own limit has cut it.
      const bool may_go_on = !value.has_precision && word.longest == kLongestMarkerString;
      StringValue& string = enrolled.strings.emplace_back(
          StringValue{.value = static_cast<uint8_t>(enrolled.operands.size()),
                      .most_bytes = static_cast<uint16_t>(word.longest + (may_go_on ? 1 : 0))});
      if (value.length) {
        string.length = site.values.size() + lengths.size();
        lengths.push_back(*value.length);
      }
    } else {
      word.unused_bits = 64 - (8 * std::clamp<int>(value.operand.size, 1, 8));
    }
    enrolled.operands.push_back(value.operand);
    fields.push_back({.name = value.name, .type = value.type, .nullable = is_string});
  }
  enrolled.operands.insert(enrolled.operands.end(), lengths.begin(), lengths.end());
  layout.value_slots = SlotsForValues(enrolled.operands.size());
  layout.kind = MarkerKind(site.name, site.role, std::move(fields), site.format,
                           site.file.empty() ? "" : fmt::format("{}:{}", site.file, site.line));
  enrolled.number = NumberOf(std::move(layout));
  return enrolled;
}

uint32_t MarkerTable::NumberOf(ValueLayout layout) {
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = numbers_.try_emplace(IdentityOf(layout), layouts_.size() + 1);
  if (added) layouts_.push_back(std::move(layout));
  return entry->second;
}

const ValueLayout* MarkerTable::LayoutOf(uint32_t number) const {
  const std::lock_guard lock(mutex_);
  return number - 1 < layouts_.size() ? &layouts_[number - 1] : nullptr;
}

}  // namespace weft
