#include "format/value_block.h"

#include "base/bytes.h"
#include "format/call_columns.h"

namespace weft {

ValueBlockEncoder::Recent ValueBlockEncoder::Find(uint32_t site, size_t field_count) {
  const auto [place, added] = places_.try_emplace(site, sites_.size());
  if (added) {
    sites_.push_back(site);
    std::vector<GrowingColumn>& columns = fields_.emplace_back();
    for (size_t i = 0; i < field_count; ++i) columns.emplace_back(allocated_);
    if (sites_.size() == kMaxKindsInValueBlock) allocated_ += kFullSize;
  }
  return {site, place->second, fields_[place->second].data()};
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
