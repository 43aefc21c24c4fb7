// The outer layer of a recording: the file header and chunks. docs/format.md has the layout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "format/gap.h"

namespace weft {

inline constexpr uint32_t kFormatVersion = 1;
inline constexpr size_t kFileHeaderSize = 16;
inline constexpr size_t kChunkHeaderSize = 48;
inline constexpr std::string_view kSyncMarker = "\xf7WeftCk\x9d";
inline constexpr uint32_t kMaxChunkSize = 64 << 20;

enum class ChunkKind : uint8_t {
  kRun = 1,
  kDefinitions = 2,
  kNames = 3,
  kEvents = 4,
  kGaps = 5,
  kWatermark = 6,
  kIndex = 7,
  kCalls = 8,
  kValues = 9,
};

inline constexpr uint8_t kMustUnderstand = 1;
inline constexpr uint8_t kCompressed = 2;

struct ChunkHeader {
  ChunkKind kind{};
  uint8_t flags = 0;
  uint32_t stream = 0;
  uint32_t stored_size = 0;
  TimeRange time{0, 0};

  bool operator==(const ChunkHeader&) const = default;
};

struct ChunkEntry {
  uint64_t offset = 0;
  ChunkHeader header;

  uint64_t end() const { return offset + kChunkHeaderSize + header.stored_size; }
};

std::string EncodeFileHeader();

// Returns the format version, or says why this is no recording that can be read.
Result<uint32_t> CheckFileHeader(int fd, const std::string& path);

// Appends a chunk to `out`, compressed if `header.flags` asks for that. Sets its stored size.
void AppendChunk(ChunkHeader& header, std::string_view payload, std::string& out);

// Nothing, unless a sound header is there.
std::optional<ChunkEntry> ReadChunkHeader(int fd, uint64_t offset);

// The uncompressed payload; nothing if the chunk is damaged.
std::optional<std::string> ReadChunkPayload(int fd, const ChunkEntry& entry);

}  // namespace weft
