// Addresses as the source sees them, and the addresses that a function or a line stands for.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "debuginfo/debug_info.h"

namespace weft {

struct CodePoint {
  bool has_source() const { return !scopes.empty(); }
  Dwarf_Die function() const { return scopes.front(); }
  bool is_inlined() const { return has_source() && function().addr != holder.addr; }

  uint64_t address = 0;
  Unit* unit = nullptr;
  Dwarf_Die holder{};  // the function whose frame it runs in
  // The function that the source has here, which may be inlined, and then its blocks.
  std::vector<Dwarf_Die> scopes;
  std::string file;
  uint32_t line = 0;
};

// Where a function is written.
std::string SourceFileOf(Dwarf_Die function);
uint32_t FirstLineOf(Dwarf_Die function);

// Nothing for a function that has no code of its own.
std::optional<uint64_t> EntryOf(Dwarf_Die function);

// The innermost inlined function; or the holder, with the blocks that are open, or with none.
enum class Viewpoint : uint8_t { kInnermost, kHolder, kHolderAlone };
CodePoint PointAt(DebugInfo& debug, uint64_t address, Viewpoint viewpoint);

// Why a point has no source, as a cause and a remedy.
std::string ExplainNoSource(DebugInfo& debug, const CodePoint& point);

// Where it is entered: once for each copy, inlined or not. `function()` is the copy.
std::vector<CodePoint> FindFunctionCopies(DebugInfo& debug, const Pattern& pattern);

// Those that have code, for a message that offers the nearest.
std::vector<std::string> ListFunctionNames(DebugInfo& debug);

}  // namespace weft
