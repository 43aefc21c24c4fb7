#include "format/value_block.h"

#include "base/bytes.h"
#include "format/call_columns.h"

namespace weft {

uint32_t ValueBlockEncoder::PlaceOf(uint32_t site, size_t field_count) {
  const auto [place, added] = places_.try_emplace(site, sites_.size());
  if (added) {
    sites_.push_back(site);
    fields_.emplace_back(field_count);
    columns_ += field_count;
  }
  return place->second;
}

ValueBlockEncoder::Timeline ValueBlockEncoder::OpenTimeline(size_t most_events) {
  static_assert(kMaxKindsInValueBlock <= 1 << 14, "a place takes two bytes at most");
  Timeline timeline{sequence_.Open(2 * most_events),
                    pauses_.Open(ColumnPen::kLongestVarint * most_events)};
  timeline.pauses.previous = time_.to_ns;
  return timeline;
}

void ValueBlockEncoder::CloseTimeline(const Timeline& timeline) {
  size_ += sequence_.Close(timeline.sequence) + pauses_.Close(timeline.pauses);
  time_.to_ns = timeline.pauses.previous;
  events_ += timeline.events;
}

ValueBlock ValueBlockEncoder::Finish() const {
  ByteWriter out;
  out.Varint(events_);
  WriteCallColumn(sequence_.bytes(), ColumnTexture::kRepetitive, out);
  WriteCallColumn(pauses_.bytes(), ColumnTexture::kNoisy, out);
  for (const std::vector<GrowingColumn>& columns : fields_) {
    for (const GrowingColumn& column : columns) {
      WriteCallColumn(column.bytes(), ColumnTexture::kRepetitive, out);
    }
  }
  return {.time = time_, .events = events_, .sites = sites_, .packed = out.bytes()};
}

std::string ValuesPayload(TaskId task, const ValueBlock& block, std::span<const KindId> kinds) {
  ByteWriter out;
  out.Varint(Index(task));
  out.Varint(kinds.size());
  for (const KindId kind : kinds) out.Varint(Index(kind));
  return out.bytes() + block.packed;
}

}  // namespace weft
