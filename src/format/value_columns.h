// What the writer and the reader of a values chunk agree on. docs/format.md has the layout.
#pragma once

#include <cstddef>

namespace weft {

inline constexpr size_t kMaxKindsInValueBlock = 1 << 10;
inline constexpr size_t kMaxColumnsInValueBlock = 1 << 15;
inline constexpr size_t kMaxValueBlockBytes = 4 << 20;  // of its columns, uncompressed

}  // namespace weft
