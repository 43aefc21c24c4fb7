// Where a recording's chunks lie: from its closing index, or else by walking the file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/chunk.h"

namespace weft {

struct ChunkDirectory {
  std::vector<ChunkEntry> chunks;  // in file order, and within the file
  bool closed = false;             // the file ends with an index

  // The end of the last whole chunk.
  uint64_t end() const { return chunks.empty() ? kFileHeaderSize : chunks.back().end(); }

  // Bytes before end() that belong to no chunk.
  uint64_t StrayBytes() const;
};

ChunkDirectory ReadChunkDirectory(int fd);

// The payload of the index chunk that is to be written at `own_offset`.
std::string EncodeIndex(const std::vector<ChunkEntry>& chunks, uint64_t own_offset);

}  // namespace weft
