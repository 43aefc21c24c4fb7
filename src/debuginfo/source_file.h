// The code that the lines of one source file have become.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "debuginfo/code_point.h"
#include "debuginfo/inlined_copies.h"

namespace weft {

class SourceFile {
 public:
  // Every file whose path ends so, in whole components.
  SourceFile(DebugInfo& debug, std::string_view path);

  // Whether any unit knows it.
  bool exists() const { return !paths_.empty(); }

  // Those that have code, in order.
  std::vector<uint32_t> Lines() const;

  struct Points {
    // As gdb's breakpoint has them: the lowest address in each block, inlined copy and instance.
    std::vector<CodePoint> firsts;
    // Each copy of the line's first statement, where gcc has marked them; else the same as
    // `firsts`.
    std::vector<CodePoint> copies;
    // It has code but no mark for a statement, as gcc leaves the lines of a template.
    bool is_unmarked = false;
  };
  Points PointsOf(uint32_t line);

 private:
  struct Statement {
    Unit* unit;
    LineRow row;
  };
  using Definitions = std::map<uint32_t, Dwarf_Die>;  // functions, by their first lines

  CodePoint PointOf(const Statement& statement, Dwarf_Die holder,
                    const std::vector<Dwarf_Die>& scopes);
  bool HasCodeOfLine(Dwarf_Die copy, uint32_t line) const;
  const Definitions& DefinitionsIn(Unit& unit, const std::string& path);

  DebugInfo& debug_;
  std::set<std::string> paths_;
  std::map<uint32_t, std::vector<Statement>> statements_;  // by line, and then by address
  std::map<std::pair<Unit*, std::string>, Definitions> definitions_;
  std::map<const void*, InlinedCopies> copies_;  // by the entry of their function
};

// The base names of all files, for a message that offers the nearest.
std::vector<std::string> ListSourceNames(DebugInfo& debug);

}  // namespace weft
