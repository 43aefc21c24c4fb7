#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

// A place at which the kernel is to interrupt the target, and what it is to read there.
struct Trap {
  enum class Kind : uint8_t { kUprobe, kKprobe, kKretprobe, kBreakpoint };

  bool IsInKernel() const { return kind == Kind::kKprobe || kind == Kind::kKretprobe; }

  Kind kind{};
  std::string place;     // kUprobe: "PATH:0xFILEOFFSET"; kKprobe, kKretprobe: "SYMBOL[+OFFSET]"
  uint64_t address = 0;  // of a kBreakpoint, in the process
  // tracefs fetch arguments with no names: "+8(%di):x64", "+0(%si):string"
  std::vector<std::string> fetches;
};

}  // namespace weft
