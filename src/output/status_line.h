#pragma once

#include <cstdint>
#include <string_view>

#include "output/printer.h"

namespace weft {

// One line on stderr that is rewritten in place. It shows only on a terminal, and only while weft
// is in the foreground.
class StatusLine {
 public:
  // If a running command shares the terminal, the line takes the last row and the command's output
  // scrolls above it.
  enum class Place : uint8_t { kAtCursor, kLastRow };

  // Nothing shows for the first `delay_ns`, so that quick work does not flicker.
  StatusLine(Place place, uint64_t delay_ns);
  ~StatusLine() { Hide(); }

  // Whether Show would draw now. It draws a few times a second at most.
  bool Due() const;

  void Show(std::string_view text);
  void ShowProgress(std::string_view activity, double fraction);
  void Hide();

 private:
  Place place_;
  bool enabled_;
  uint64_t next_ns_;
  size_t shown_row_ = 0;  // zero if hidden
};

}  // namespace weft
