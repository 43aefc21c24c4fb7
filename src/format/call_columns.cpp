#include "format/call_columns.h"

#include <zstd.h>

#include <memory>

namespace weft {
namespace {

constexpr size_t kShortestCompressedColumn = 64;

// ZSTD_c_literalCompressionMode, which has no stable name. A zstd that refuses it still writes a
// valid frame.
constexpr auto kCodeLiterals = static_cast<ZSTD_cParameter>(1002);

using ColumnCompressor = std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)>;

ColumnCompressor MakeColumnCompressor(ColumnTexture texture) {
  ColumnCompressor context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  // A very negative level skips nearly all matching, which leaves Huffman coding.
  const bool only_huffman =
      texture == ColumnTexture::kNoisy &&
      ZSTD_isError(ZSTD_CCtx_setParameter(context.get(), kCodeLiterals, 1)) == 0;
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, only_huffman ? -1000 : 1);
  return context;
}

}  // namespace

void WriteCallColumn(std::string_view column, ColumnTexture texture, ByteWriter& out) {
  out.Varint(column.size());
  if (column.size() < kShortestCompressedColumn) return out.String(column);
  static thread_local const ColumnCompressor repetitive =
      MakeColumnCompressor(ColumnTexture::kRepetitive);
  static thread_local const ColumnCompressor noisy = MakeColumnCompressor(ColumnTexture::kNoisy);
  static thread_local std::string packed;
  packed.resize(std::max(packed.size(), ZSTD_compressBound(column.size())));
  const size_t size = ZSTD_compress2((texture == ColumnTexture::kNoisy ? noisy : repetitive).get(),
                                     packed.data(), packed.size(), column.data(), column.size());
  // Error codes are the largest numbers.
  out.String(size < column.size() ? std::string_view(packed.data(), size) : column);
}

std::string ReadCallColumn(ByteCursor& in, size_t most_bytes) {
  const uint64_t size = in.Varint();
  const std::string_view stored = in.String();
  if (size > most_bytes) in.Fail();
  if (!in.ok()) return {};
  if (stored.size() == size) return std::string(stored);
  static thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::string column(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), column.data(), size, stored.data(), stored.size()) !=
      size) {
    in.Fail();
  }
  return column;
}

}  // namespace weft
