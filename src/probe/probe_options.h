// --probe and --args, as they are written. The tracer and the kernel's source share them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/options.h"
#include "base/pattern.h"
#include "expr/syntax.h"

namespace weft {

struct Place {
  enum class Kind : uint8_t { kEntry, kReturn, kFunctionLine, kOffset, kFileLine };

  // Takes it from the start of `text`.
  static Result<Place> Parse(std::string_view& text);

  bool IsInKernel() const { return pattern.text().ends_with("@kernel"); }

  std::string text;
  Kind kind = Kind::kEntry;
  Pattern pattern;      // the function or the file, and the module
  uint64_t number = 0;  // the line or the offset
};

// As opposed to a function, whose clones have dots too.
bool NamesFile(std::string_view name);

struct ProbeSpec {
  Place place;
  ValueList values;
};

// What their conditions leave out, for people.
std::vector<std::string> FiltersOf(const std::vector<ProbeSpec>& probes);

struct ArgsSpec {
  Pattern pattern;
  ValueList values;  // none for all
};

struct ProbeOptions {
  // What is copied of the stack with each hit.
  static constexpr uint32_t kStackSize = 32 << 10;

  void Declare(Options& options);
  Status Check() const;

  std::vector<ProbeSpec> probes;
  std::vector<ProbeSpec> kernel_probes;
  std::vector<ArgsSpec> args;
  bool stacks = false;
  bool all_copies = false;
};

}  // namespace weft
