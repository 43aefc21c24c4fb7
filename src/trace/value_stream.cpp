#include "trace/value_stream.h"

#include <bit>

#include "format/standard_kinds.h"

namespace weft {
namespace {

static_assert(kMostSiteValues <= ValueBlockEncoder::kMostFields);

constexpr std::string_view kCutMark = "…";
constexpr size_t kMostDecodedInBatch = 512 << 10;

// Whether the payload is as long as its values say.
bool FitsLayout(std::span<const uint64_t> payload, const ValueLayout& layout) {
  if (layout.decoder)
    return payload.size() == size_t{2} * SlotsForText(layout.decoder->data_size());
  size_t slots = layout.value_slots;
  if (payload.size() < 2 * slots) return false;
  for (size_t i = 0; layout.has_pointees && i < layout.words.size(); ++i) {
    if (!layout.words[i].is_pointee || payload[i] == 0) continue;
    const uint64_t length = payload[i] - 1;
    const uint64_t longest = layout.words[i].longest;
    if (layout.words[i].type == FieldType::kString ? length > longest + 1 : length != longest) {
      return false;
    }
    slots += SlotsForText(length);
  }
  return payload.size() == 2 * slots;
}

// `logged` is the string's value.
void WriteString(uint64_t logged, size_t longest, const uint64_t* slots, ColumnPen& pen) {
  pen.Varint(logged == 0 ? 0 : 1);
  if (logged == 0) return;
  const auto byte_at = [&](size_t at) {
    return reinterpret_cast<const char*>(slots + (at / kTextInSlot * 2)) + (at % kTextInSlot);
  };
  const size_t length = logged - 1;
  size_t kept = std::min(length, longest);
  // Not in the middle of a UTF-8 character.
  while (kept < length && kept > 0 && longest - kept < 3 && (*byte_at(kept) & 0xc0) == 0x80) --kept;
  pen.Varint(kept + (kept < length ? kCutMark.size() : 0));
  // Whole slots, whose spare ends are then written over.
  char* start = pen.next;
  for (size_t at = 0; at < kept; at += kTextInSlot, slots += 2) {
    std::memcpy(start + at, slots, 2 * sizeof *slots);
  }
  pen.next += kept;
  if (kept < length) pen.Append(kCutMark.data(), kCutMark.size());
}

const uint64_t* TextOf(const uint64_t* payload, size_t field, const ValueLayout& layout) {
  size_t slots = layout.value_slots;
  for (size_t i = 0; i < field; ++i) {
    if (layout.words[i].is_pointee && payload[i] != 0) {
      slots += SlotsForText(payload[i] - 1);
    }
  }
  return payload + (2 * slots);
}

size_t MostBytesOf(std::span<const uint64_t* const> payloads, size_t field, FieldType type) {
  if (type != FieldType::kString) return payloads.size() * (1 + ColumnPen::kLongestVarint);
  constexpr size_t kAroundString = 32;  // its flag, its length, and the rest of its last slot
  size_t bytes = 0;
  for (const uint64_t* payload : payloads) bytes += payload[field] + kAroundString;
  return bytes;
}

template <typename Write>
void ForEachNumber(std::span<const uint64_t* const> payloads, size_t field,
                   const ValueLayout& layout, ColumnPen& pen, Write write) {
  if (!layout.words[field].is_pointee) {
    for (const uint64_t* payload : payloads) write(payload[field]);
    return;
  }
  for (const uint64_t* payload : payloads) {
    pen.Varint(payload[field] == 0 ? 0 : 1);
    if (payload[field] != 0) write(*TextOf(payload, field, layout));
  }
}

ColumnPen WriteField(std::span<const uint64_t* const> payloads, size_t field,
                     const ValueLayout& layout, ColumnPen pen) {
  const ValueLayout::Word word = layout.words[field];
  if (word.type == FieldType::kString) {
    for (const uint64_t* payload : payloads) {
      WriteString(payload[field], word.longest, TextOf(payload, field, layout), pen);
    }
  } else if (word.type == FieldType::kFloat) {
    ForEachNumber(payloads, field, layout, pen, [&](uint64_t bits) {
      if (word.unused_bits == 0) return pen.Fixed(bits);
      pen.Fixed<double>(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    });
  } else {
    const uint64_t mask = UINT64_MAX >> word.unused_bits;
    const uint64_t sign = word.type == FieldType::kSigned ? mask - (mask >> 1) : 0;
    const auto value_of = [&](uint64_t bits) { return ((bits & mask) ^ sign) - sign; };
    // Most fields move by little, and a loop that stops at any other step is half as long.
    for (; !word.is_pointee && !payloads.empty(); payloads = payloads.subspan(1)) {
      ColumnPen ahead = pen;
      const uint64_t step = ahead.StepTo(value_of(payloads.front()[field]));
      if (step >= 0x80) break;
      *ahead.next++ = static_cast<char>(step);
      pen = ahead;
    }
    ForEachNumber(payloads, field, layout, pen, [&](uint64_t bits) { pen.Delta(value_of(bits)); });
  }
  return pen;
}

void WriteNullable(const Value& value, ColumnPen& pen) {
  pen.Varint(std::holds_alternative<std::monostate>(value) ? 0 : 1);
  if (const auto* number = std::get_if<uint64_t>(&value)) pen.Delta(*number);
  if (const auto* number = std::get_if<int64_t>(&value)) pen.Delta(*number);
  if (const auto* real = std::get_if<double>(&value)) pen.Fixed(*real);
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    pen.Varint(text->size());
    pen.Append(text->data(), text->size());
  }
}

}  // namespace

void AppendFetched(std::span<const uint64_t> payload, std::string& data) {
  const size_t start = data.size();
  data.resize(start + (payload.size() / 2 * kTextInSlot));
  for (size_t slot = 0; slot < payload.size() / 2; ++slot) {
    std::memcpy(&data[start + (slot * kTextInSlot)], &payload[2 * slot], kTextInSlot);
  }
}

[[gnu::noinline]] ValueSorter::Bin* ValueSorter::BinFor(ValueRecord record,
                                                        ValueBlockEncoder& encoder,
                                                        ValueLeftovers& leftovers) {
  const uint32_t site = record.site();
  if (site >= bins_.size() || bins_[site].layout == nullptr) {
    const ValueLayout* layout = table_.LayoutOf(site);
    if (layout == nullptr) {
      ++leftovers.garbled;
      return nullptr;
    }
    bins_.resize(std::max<size_t>(bins_.size(), site + 1));
    bins_[site].layout = layout;
  }
  Bin& bin = bins_[site];
  const ValueLayout& layout = *bin.layout;
  if (layout.registers_offset) {
    leftovers.stacked.insert(leftovers.stacked.end(),
                             record.payload().data() - ValueRecord::kHeaderWords, record.end());
    return nullptr;
  }
  if (!FitsLayout(record.payload(), layout)) {
    ++leftovers.garbled;
    return nullptr;
  }
  if (layout.decoder) most_decoded_bytes_ += layout.decoder->most_bytes();
  if (!bin.is_in_use) {
    bin.is_in_use = true;
    bin.place = encoder.PlaceOf(site, layout.kind.fields.size());
    if (!layout.has_pointees && !layout.decoder) bin.plain_size = record.payload().size();
    in_use_.push_back(site);
  }
  return &bin;
}

const uint64_t* ValueSorter::Sort(const uint64_t* next, const uint64_t* end,
                                  ValueBlockEncoder& encoder, ValueLeftovers& leftovers) {
  ValueBlockEncoder::Timeline timeline =
      encoder.OpenTimeline((end - next) / ValueRecord::kHeaderWords);
  std::span<Bin> bins = bins_;
  while (next < end) {
    const ValueRecord record(next);
    const std::span<const uint64_t> payload = record.payload();
    Bin* bin = record.site() < bins.size() ? &bins[record.site()] : nullptr;
    if (bin == nullptr || bin->plain_size != payload.size()) [[unlikely]] {
      if (encoder.full() || most_decoded_bytes_ > kMostDecodedInBatch) break;
      bin = BinFor(record, encoder, leftovers);
      bins = bins_;
    }
    next = record.end();
    if (bin == nullptr) [[unlikely]]
      continue;
    bin->payloads.push_back(payload.data());
    timeline.Add(record.time_ns(), bin->place);
  }
  encoder.CloseTimeline(ValueBlockEncoder::Timeline(timeline));
  return next;
}

void ValueSorter::PourFetched(const Bin& bin, ValueBlockEncoder& encoder) {
  const HitDecoder& decoder = *bin.layout->decoder;
  const size_t slots = SlotsForText(decoder.data_size());
  fetched_.clear();
  for (const uint64_t* payload : bin.payloads) AppendFetched({payload, 2 * slots}, fetched_);
  ByteWriter scratch;
  for (size_t field = 0; field < decoder.field_count(); ++field) {
    encoder.AddValues(
        bin.place, field, bin.payloads.size() * decoder.MostBytesOf(field), [&](ColumnPen pen) {
          for (size_t at = 0; at < fetched_.size(); at += slots * kTextInSlot) {
            WriteNullable(decoder.Decode(field, {&fetched_[at], decoder.data_size()}, scratch),
                          pen);
          }
          return pen;
        });
  }
}

void ValueSorter::Pour(ValueBlockEncoder& encoder, HitCounts& counts) {
  most_decoded_bytes_ = 0;
  for (const uint32_t site : in_use_) {
    Bin& bin = bins_[site];
    const ValueLayout& layout = *bin.layout;
    if (layout.decoder) PourFetched(bin, encoder);
    if (layout.kind.type == kMarkerType) counts.markers += bin.payloads.size();
    if (layout.kind.type == kProbeType) counts.probes += bin.payloads.size();
    for (size_t field = 0; field < layout.words.size(); ++field) {
      encoder.AddValues(
          bin.place, field, MostBytesOf(bin.payloads, field, layout.words[field].type),
          [&](ColumnPen pen) { return WriteField(bin.payloads, field, layout, pen); });
    }
    bin.payloads.clear();
    bin.is_in_use = false;
    bin.plain_size = SIZE_MAX;
  }
  in_use_.clear();
}

std::span<const uint64_t> ValueStream::Add(std::span<const uint64_t> words, ValueSorter& sorter) {
  if (words.empty()) return words;
  if (empty()) encoder_ = std::make_unique<ValueBlockEncoder>(ValueRecord(words.data()).time_ns());
  const uint64_t* end = words.data() + words.size();
  const uint64_t* rest = sorter.Sort(words.data(), end, *encoder_, leftovers_);
  sorter.Pour(*encoder_, counts_);
  return {rest, end};
}

ValueBlock ValueStream::Take() { return std::exchange(encoder_, nullptr)->Finish(); }

}  // namespace weft
