#include "format/value_block_decoder.h"

#include <algorithm>

#include "format/call_columns.h"
#include "format/value_columns.h"

namespace weft {
namespace {

constexpr size_t kSequenceColumn = 0;
constexpr size_t kPauseColumn = 1;
constexpr size_t kFirstFieldColumn = 2;

size_t BytesLeft(std::span<const ColumnCursor> columns) {
  size_t left = 0;
  for (const ColumnCursor& column : columns) left += column.bytes.rest().size();
  return left;
}

}  // namespace

bool ValueBlockDecoder::ReadKinds(ByteCursor& in) {
  const size_t count = in.Count();
  if (count > kMaxKindsInValueBlock) return false;
  kinds_.clear();
  size_t column_count = kFirstFieldColumn;
  for (size_t i = 0; i < count; ++i) {
    const KindId id = stream_.kind(in.Varint());
    if (id == KindId{}) return false;
    kinds_.push_back({id, column_count});
    column_count += stream_.catalog().kinds[id].fields.size();
  }
  if (column_count - kFirstFieldColumn > kMaxColumnsInValueBlock) return false;
  columns_.resize(column_count);
  used_.resize(column_count);
  return true;
}

bool ValueBlockDecoder::Load(std::string_view payload, size_t most_bytes) {
  ByteCursor in(payload);
  event_.task = stream_.task(in.Varint());
  if (!ReadKinds(in)) return false;
  event_count_ = in.Varint();
  std::vector<std::string> whole(columns_.size());
  size_t room = kMaxValueBlockBytes;
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i] = ReadCallColumn(in, room);
    if (!in.ok()) return false;
    room -= whole[i].size();
    columns_[i].bytes = ByteCursor(whole[i]);
    columns_[i].bytes.Take(used_[i]);
  }
  return next_event_ <= event_count_ && KeepSlices(most_bytes);
}

// Copies what comes next in each column, and points the cursors at the copies.
bool ValueBlockDecoder::KeepSlices(size_t most_bytes) {
  std::vector<ColumnCursor> ends(columns_.size());
  slices_end_ = event_count_;
  if (const size_t left = BytesLeft(columns_); left > most_bytes) {
    ends = columns_;
    uint64_t time_ns = time_.from_ns;
    size_t taken = 0;
    for (slices_end_ = next_event_; slices_end_ < event_count_ && taken <= most_bytes;) {
      const uint64_t place = ByteCursor(ends[kSequenceColumn].bytes).Varint();
      if (place >= kinds_.size()) return false;
      const std::span own(ends.begin() + static_cast<ptrdiff_t>(kinds_[place].first_column),
                          stream_.catalog().kinds[kinds_[place].id].fields.size());
      const size_t before = BytesLeft(own);
      if (!ReadEvent(ends, time_ns)) return false;
      taken += kFirstFieldColumn + before - BytesLeft(own);
      ++slices_end_;
    }
  }
  std::string slices;
  slices.reserve(BytesLeft(columns_) - BytesLeft(ends));
  for (size_t i = 0; i < columns_.size(); ++i) {
    std::string_view slice = columns_[i].bytes.rest();
    slice.remove_suffix(ends[i].bytes.rest().size());
    slices += slice;
    used_[i] += slice.size();
    columns_[i].bytes = ByteCursor(slice);
  }
  slices_ = std::move(slices);
  ByteCursor copies(slices_);
  for (ColumnCursor& column : columns_) {
    column.bytes = ByteCursor(copies.Take(column.bytes.rest().size()));
  }
  return true;
}

bool ValueBlockDecoder::ReadEvent(std::vector<ColumnCursor>& columns, uint64_t& time_ns) {
  const uint64_t place = columns[kSequenceColumn].bytes.Varint();
  const uint64_t pause = columns[kPauseColumn].bytes.Varint();
  bool ok = columns[kSequenceColumn].bytes.ok() && columns[kPauseColumn].bytes.ok();
  if (!ok || place >= kinds_.size() || pause > time_.to_ns - time_ns) return false;
  time_ns += pause;
  event_.kind = kinds_[place].id;
  const std::vector<Field>& fields = stream_.catalog().kinds[event_.kind].fields;
  values_.resize(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    ColumnCursor& column = columns[kinds_[place].first_column + i];
    values_[i] = ReadValue(fields[i], column);
    ok = ok && column.bytes.ok();
  }
  return ok;
}

ValueBlockDecoder::Step ValueBlockDecoder::Advance() {
  if (next_event_ == event_count_) return BytesLeft(columns_) == 0 ? Step::kEnd : Step::kMalformed;
  if (next_event_ == slices_end_) return Step::kNeedsLoad;
  ++next_event_;
  if (!ReadEvent(columns_, time_.from_ns)) return Step::kMalformed;
  event_.time_ns = time_.from_ns;
  event_.values = values_;
  return Step::kEvent;
}

}  // namespace weft
