#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "binary/binary.h"
#include "binary/demangle.h"
#include "binary/source_lines.h"

namespace weft {

struct FunctionInfo {
  DemangledName name;  // empty if not even the function's bounds are known
  uint64_t start = 0;  // tells one function from another

  // Set if `name` is not a real name. The detail reads on from a count of functions.
  std::string missing_detail;
  std::string missing_remedy;
};

// Names the code of one module, by file offset. Tables are loaded on first use. One thread may
// call FunctionAt while another calls LinesAt.
class Symbolizer {
 public:
  virtual ~Symbolizer() = default;
  virtual FunctionInfo FunctionAt(uint64_t offset) = 0;
  virtual std::vector<SourcePosition> LinesAt(uint64_t /*offset*/) { return {}; }
};

// Stands for a module whose file could not be read.
std::unique_ptr<Symbolizer> MakeUnreadableSymbolizer(std::string path, std::string reason);

std::unique_ptr<Symbolizer> MakeElfSymbolizer(std::shared_ptr<const Binary> binary);

// For a kernel image, whose offsets count from the address `text_address`.
std::unique_ptr<Symbolizer> MakeVmlinuxSymbolizer(std::shared_ptr<const Binary> binary,
                                                  uint64_t text_address);

}  // namespace weft
