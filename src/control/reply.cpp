#include "control/reply.h"

#include "base/bytes.h"
#include "control/request.h"

namespace weft {
namespace {

enum class Verdict : uint8_t { kDone, kFailed, kMisused };

void WriteRow(const ReplyRow& row, ByteWriter& out) {
  out.Varint(row.values.size());
  for (const auto& [key, value] : row.values) {
    out.String(key);
    out.Varint(value.index());
    if (const auto* text = std::get_if<std::string>(&value)) {
      out.String(*text);
    } else if (const auto* number = std::get_if<uint64_t>(&value)) {
      out.Varint(*number);
    } else {
      out.Varint(std::get<bool>(value) ? 1 : 0);
    }
  }
}

ReplyValue ReadValue(ByteCursor& in) {
  switch (in.Varint()) {
    case 0: return std::string(in.String());
    case 1: return in.Varint();
    case 2: return in.Varint() != 0;
    default: in.Fail(); return {};
  }
}

ReplyRow ReadRow(ByteCursor& in) {
  ReplyRow row;
  for (size_t left = in.Count(); left > 0 && in.ok(); --left) {
    std::string key(in.String());
    row.values.emplace_back(std::move(key), ReadValue(in));
  }
  return row;
}

Result<ControlReply> ReadReply(ByteCursor& in) {
  const auto verdict = in.Fixed<Verdict>();
  if (verdict == Verdict::kMisused) return Misuse("{}", in.String());
  if (verdict != Verdict::kDone) return Failure("{}", in.String());
  ControlReply reply{ReadRow(in), ReadRow(in)};
  for (size_t tables = in.Count(); tables > 0 && in.ok(); --tables) {
    ReplyTable& table = reply.tables.emplace_back(in.String(), ReplyTable{}).second;
    for (size_t rows = in.Count(); rows > 0 && in.ok(); --rows) table.push_back(ReadRow(in));
  }
  return reply;
}

}  // namespace

ReplyTable& ControlReply::Table(std::string_view name) {
  for (auto& [known, table] : tables) {
    if (known == name) return table;
  }
  return tables.emplace_back(name, ReplyTable{}).second;
}

std::string EncodeReply(const Result<ControlReply>& reply) {
  ByteWriter out;
  out.String(kControlProtocol);
  if (!reply.ok()) {
    out.Fixed(IsMisuse(reply.status()) ? Verdict::kMisused : Verdict::kFailed);
    out.String(Message(reply.status()));
    return out.bytes();
  }
  out.Fixed(Verdict::kDone);
  WriteRow(reply->fields, out);
  WriteRow(reply->counts, out);
  out.Varint(reply->tables.size());
  for (const auto& [name, table] : reply->tables) {
    out.String(name);
    out.Varint(table.size());
    for (const ReplyRow& row : table) WriteRow(row, out);
  }
  return out.bytes();
}

std::optional<Result<ControlReply>> DecodeReply(std::string_view bytes) {
  ByteCursor in(bytes);
  if (in.String() != kControlProtocol) return std::nullopt;
  Result<ControlReply> reply = ReadReply(in);
  if (!in.ok() || !in.empty()) return std::nullopt;
  return reply;
}

}  // namespace weft
