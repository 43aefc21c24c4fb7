#include "trace/site_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"

namespace weft {
namespace {

std::string IdentityOf(const ValueLayout& layout) {
  ByteWriter out;
  out.String(layout.kind.type);
  out.String(layout.kind.name);
  out.Fixed(reinterpret_cast<uintptr_t>(layout.decoder.get()));
  for (const auto& [key, value] : layout.kind.attributes) out.String(value);
  for (const Field& field : layout.kind.fields) out.String(field.name);
  for (const auto& [type, unused_bits, longest, is_pointee] : layout.words) {
    out.Fixed(std::array<int, 4>{static_cast<int>(type), unused_bits, longest, is_pointee ? 1 : 0});
  }
  out.Varint(layout.value_slots);
  return out.bytes();
}

ValueLayout::Word WordFor(const MarkerValue& value) {
  if (value.type == FieldType::kString) {
    return {.type = value.type,
            .longest = static_cast<uint16_t>(std::min(value.longest, kLongestMarkerString)),
            .is_pointee = true};
  }
  const int size = std::clamp<int>(value.operand.size, 1, 8);
  return {.type = value.type,
          .unused_bits = static_cast<uint8_t>(64 - (8 * size)),
          .longest = static_cast<uint16_t>(size),
          .is_pointee = value.may_be_wild};
}

}  // namespace

ValueSite SiteTable::Enrol(const MarkerSite& site, std::string_view module_path) {
  ValueSite enrolled{.address = site.address, .semaphore = site.semaphore};
  ValueLayout layout;
  std::vector<Field> fields;
  std::vector<Operand> lengths;
  for (const MarkerValue& value : site.values) {
    const ValueLayout::Word& word = layout.words.emplace_back(WordFor(value));
    Pointee pointee{.value = static_cast<uint8_t>(enrolled.operands.size()),
                    .most_bytes = word.longest};
    Operand& operand = enrolled.operands.emplace_back(value.operand);
    if (value.type == FieldType::kString) {
      // One byte more shows whether weft's own limit has cut it.
      if (!value.has_precision && word.longest == kLongestMarkerString) ++pointee.most_bytes;
      if (value.length) {
        pointee.length = site.values.size() + lengths.size();
        lengths.push_back(*value.length);
      }
    } else if (word.is_pointee) {
      pointee.length = Pointee::kNumber;
      operand.kind = Operand::Kind::kAddress;
    }
    if (word.is_pointee) enrolled.pointees.push_back(pointee);
    fields.push_back({.name = value.name, .type = value.type, .nullable = word.is_pointee});
  }
  enrolled.operands.insert(enrolled.operands.end(), lengths.begin(), lengths.end());
  layout.value_slots = SlotsForValues(enrolled.operands.size());
  layout.has_pointees = !enrolled.pointees.empty();
  layout.kind = MarkerKind(site.name, site.role, std::move(fields), site.format,
                           site.file.empty() ? "" : fmt::format("{}:{}", site.file, site.line),
                           std::string(module_path));
  enrolled.number = NumberOf(std::move(layout));
  return enrolled;
}

ValueSite SiteTable::Enrol(const StubSite& stub) {
  ValueSite enrolled = stub.site;
  if (stub.kind.type.empty()) return enrolled;
  ValueLayout layout{.value_slots = SlotsForValues(stub.fetch.plain.size()),
                     .kind = stub.kind,
                     .decoder = stub.fetch.decoder,
                     .registers_offset = stub.fetch.registers_offset};
  for (const auto& [field, bits] : stub.fetch.plain) {
    layout.words.push_back({.type = field.type, .unused_bits = static_cast<uint8_t>(64 - bits)});
  }
  enrolled.number = NumberOf(std::move(layout));
  return enrolled;
}

uint32_t SiteTable::NumberOf(ValueLayout layout) {
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = numbers_.try_emplace(IdentityOf(layout), layouts_.size() + 1);
  if (added) layouts_.push_back(std::move(layout));
  return entry->second;
}

const ValueLayout* SiteTable::LayoutOf(uint32_t number) const {
  const std::lock_guard lock(mutex_);
  return number - 1 < layouts_.size() ? &layouts_[number - 1] : nullptr;
}

}  // namespace weft
