#include "trace/value_stream.h"

#include <bit>

#include "rings/value_record.h"

namespace weft {
namespace {

static_assert(kMostSiteValues <= ValueBlockEncoder::kMostFields);

constexpr std::string_view kCutMark = "…";

// Whether the payload is as long as its values say.
bool FitsLayout(std::span<const uint64_t> payload, const ValueLayout& layout) {
  size_t slots = layout.value_slots;
  if (payload.size() < 2 * slots) return false;
  for (size_t i = 0; layout.has_strings && i < layout.words.size(); ++i) {
    if (layout.words[i].type != FieldType::kString || payload[i] == 0) continue;
    if (payload[i] - 1 > layout.words[i].longest + 1U) return false;
    slots += SlotsForText(payload[i] - 1);
  }
  return payload.size() == 2 * slots;
}

// Returns the slot after the string's last.
const uint64_t* AddString(uint64_t value, size_t longest, const uint64_t* slots,
                          GrowingColumn& column) {
  column.Varint(value == 0 ? 0 : 1);
  if (value == 0) return slots;
  const auto byte_at = [&](size_t at) {
    return reinterpret_cast<const char*>(slots + (at / kTextInSlot * 2)) + (at % kTextInSlot);
  };
  const size_t logged = value - 1;
  size_t kept = std::min(logged, longest);
  // Not in the middle of a UTF-8 character.
  while (kept < logged && kept > 0 && longest - kept < 3 && (*byte_at(kept) & 0xc0) == 0x80) --kept;
  column.Varint(kept + (kept < logged ? kCutMark.size() : 0));
  for (size_t at = 0; at < kept; at += kTextInSlot) {
    column.Append(byte_at(at), std::min<size_t>(kept - at, kTextInSlot));
  }
  if (kept < logged) column.Append(kCutMark.data(), kCutMark.size());
  return slots + (size_t{2} * SlotsForText(logged));
}

void AddValues(const uint64_t* values, const ValueLayout& layout, GrowingColumn* column) {
  const uint64_t* text = values + (size_t{2} * layout.value_slots);
  for (const ValueLayout::Word word : layout.words) {
    const uint64_t raised = *values << word.unused_bits;
    if (word.type == FieldType::kSigned) {
      column->Delta(static_cast<int64_t>(raised) >> word.unused_bits);
    } else if (word.type == FieldType::kString) {
      text = AddString(raised, word.longest, text, *column);
    } else if (word.type == FieldType::kFloat) {
      const double value = word.unused_bits == 0
                               ? std::bit_cast<double>(raised)
                               : std::bit_cast<float>(static_cast<uint32_t>(*values));
      column->Append(&value, sizeof value);
    } else {
      column->Delta(raised >> word.unused_bits);
    }
    ++values;
    ++column;
  }
}

}  // namespace

const ValueLayout* KnownLayouts::Learn(uint32_t site) {
  const ValueLayout* layout = table_.LayoutOf(site);
  if (layout == nullptr) return nullptr;
  known_.resize(std::max<size_t>(known_.size(), site + 1));
  return known_[site] = layout;
}

std::span<const uint64_t> ValueStream::Add(std::span<const uint64_t> words, KnownLayouts& layouts) {
  const uint64_t* next = words.data();
  const uint64_t* end = next + words.size();
  while (next < end && !full()) {
    const ValueRecord record(next);
    next = record.end();
    const ValueLayout* layout = layouts.Of(record.site());
    if (layout == nullptr || !FitsLayout(record.payload(), *layout)) {
      ++garbled_;
      continue;
    }
    if (empty()) encoder_ = std::make_unique<ValueBlockEncoder>(record.time_ns());
    AddValues(record.payload().data(), *layout,
              encoder_->Add(record.time_ns(), record.site(), layout->words.size()));
  }
  return {next, end};
}

ValueBlock ValueStream::Take() { return std::exchange(encoder_, nullptr)->Finish(); }

}  // namespace weft
