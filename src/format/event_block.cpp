#include "format/event_block.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "format/field_column.h"

namespace weft {
namespace {

constexpr size_t kMaxValuesInBlock = 1 << 23;

struct KindColumns {
  KindId kind{};
  std::vector<ColumnCursor> fields;
};

absl::flat_hash_map<uint64_t, KindColumns> ReadFieldColumns(ByteCursor& in,
                                                            const StreamDecoder& stream) {
  absl::flat_hash_map<uint64_t, KindColumns> by_kind;
  for (size_t left = in.Count(); left > 0 && in.ok(); --left) {
    const uint64_t id = in.Varint();
    KindColumns columns{.kind = stream.kind(id)};
    const size_t field_count = in.Count();
    if (columns.kind == KindId{} ||
        field_count != stream.catalog().kinds[columns.kind].fields.size()) {
      in.Fail();
      break;
    }
    for (size_t i = 0; i < field_count; ++i) columns.fields.push_back({ByteCursor(in.String())});
    by_kind[id] = std::move(columns);
  }
  return by_kind;
}

}  // namespace

void EventBlockEncoder::Add(const Event& event, const EventKind& kind) {
  ++count_;
  time_ = {std::min(time_.from_ns, event.time_ns), std::max(time_.to_ns, event.time_ns)};
  kinds_.bytes.Varint(Index(event.kind));
  times_.bytes.Delta(event.time_ns, times_.previous);
  tasks_.bytes.Varint(Index(event.task));
  cpus_.bytes.Varint(uint32_t{event.cpu + 1});
  stacks_.bytes.Varint(Index(event.stack));
  std::vector<Column>& columns = fields_[event.kind];
  columns.resize(kind.fields.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const size_t before = columns[i].bytes.size();
    WriteValue(kind.fields[i], event.values[i], columns[i].bytes, columns[i].previous);
    value_bytes_ += columns[i].bytes.size() - before;
  }
}

std::string EventBlockEncoder::Encode() const {
  ByteWriter out;
  out.Varint(count_);
  for (const Column* column : std::array{&kinds_, &times_, &tasks_, &cpus_, &stacks_}) {
    out.String(column->bytes.bytes());
  }
  out.Varint(fields_.size());
  for (const auto& [kind, columns] : fields_) {
    out.Varint(Index(kind));
    out.Varint(columns.size());
    for (const Column& column : columns) out.String(column.bytes.bytes());
  }
  return out.bytes();
}

std::unique_ptr<EventBlock> DecodeEventBlock(std::string payload, const StreamDecoder& stream) {
  auto block = std::make_unique<EventBlock>();
  block->payload = std::move(payload);
  ByteCursor in(block->payload);
  const size_t count = in.Count();
  ByteCursor kinds(in.String());
  ColumnCursor times{ByteCursor(in.String())};
  ByteCursor tasks(in.String());
  ByteCursor cpus(in.String());
  ByteCursor stacks(in.String());
  auto by_kind = ReadFieldColumns(in, stream);
  if (!in.ok() || count > kMaxEventsInBlock) return nullptr;

  const auto& schemas = stream.catalog().kinds;
  block->events.reserve(count);
  for (size_t row = 0; row < count; ++row) {
    const auto found = by_kind.find(kinds.Varint());
    if (found == by_kind.end() || block->values.size() > kMaxValuesInBlock) return nullptr;
    KindColumns& columns = found->second;
    block->events.push_back({.time_ns = times.Delta(),
                             .kind = columns.kind,
                             .task = stream.task(tasks.Varint()),
                             .stack = stream.stack(stacks.Varint()),
                             .cpu = static_cast<uint32_t>(cpus.Varint() - 1)});
    for (size_t i = 0; i < columns.fields.size(); ++i) {
      block->values.push_back(ReadValue(schemas[columns.kind].fields[i], columns.fields[i]));
      if (!columns.fields[i].bytes.ok()) return nullptr;
    }
  }
  if (!kinds.ok() || !times.bytes.ok() || !tasks.ok() || !cpus.ok() || !stacks.ok()) return nullptr;

  std::span<const Value> values = block->values;
  for (Event& event : block->events) {
    event.values = values.first(schemas[event.kind].fields.size());
    values = values.subspan(event.values.size());
  }
  if (!std::ranges::is_sorted(block->events, {}, &Event::time_ns)) {
    std::ranges::stable_sort(block->events, {}, &Event::time_ns);
  }
  return block;
}

}  // namespace weft
