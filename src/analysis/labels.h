// What a profile counts by: each frame stands for functions, source lines or a module.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/pattern.h"
#include "format/catalog.h"

namespace weft {

// The text belongs to the Catalog.
struct Label {
  std::string_view name;
  std::string_view symbol;
  std::string_view module_path;
  std::string_view file;  // by line only
  uint32_t line = 0;
  bool kernel = false;
  bool inlined = false;  // wherever it was seen
};

// One function that is active at a frame.
struct Activation {
  Label label;
  std::string_view file;
  uint32_t line = 0;
};

// Innermost first: any inlined functions, then the one that holds the code.
std::vector<Activation> ExpandFrame(const Catalog& catalog, FrameId id, bool with_inlined);

class Labels {
 public:
  enum class By : uint8_t { kFunction, kLine, kModule };

  // Equal labels are one, whatever process or run they come from.
  Labels(const Catalog& catalog, By by, bool with_inlined);

  size_t size() const { return labels_.size(); }
  const Label& operator[](uint32_t label) const { return labels_[label]; }

  // Outermost first, and never none.
  std::span<const uint32_t> Of(FrameId frame) const {
    return std::span(of_frames_)
        .subspan(starts_[Index(frame)], starts_[Index(frame) + 1] - starts_[Index(frame)]);
  }

  Result<std::vector<bool>> Select(const Pattern& pattern) const;

 private:
  std::vector<Label> labels_;
  std::vector<uint32_t> of_frames_;
  std::vector<size_t> starts_;
};

}  // namespace weft
