#include "output/status_line.h"

#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "output/fit.h"

namespace weft {
namespace {

constexpr uint64_t kInterval = 200 * kMillisecond;

bool InForeground() {
  const int owner = tcgetpgrp(STDERR_FILENO);
  return owner < 0 || owner == getpgrp();
}

// An editor or a shell with line editing draws the screen itself.
bool CommandDrawsScreen() {
  termios mode{};
  return tcgetattr(STDERR_FILENO, &mode) == 0 && (mode.c_lflag & ICANON) == 0;
}

}  // namespace

StatusLine::StatusLine(Place place, uint64_t delay_ns)
    : place_(place), enabled_(IsSmartTerminal(STDERR_FILENO)), next_ns_(NowNs() + delay_ns) {}

bool StatusLine::Due() const { return enabled_ && NowNs() >= next_ns_; }

void StatusLine::Show(std::string_view text) {
  if (!Due()) return;
  next_ns_ = NowNs() + kInterval;
  const TerminalSize size = SizeOfTerminal(STDERR_FILENO).value_or(TerminalSize{});
  if (!InForeground() || (place_ == Place::kLastRow && (CommandDrawsScreen() || size.rows < 3))) {
    return Hide();
  }
  const std::string line = Elide(Printable(text), size.columns - 1);
  std::string drawing = fmt::format("\r{}\x1b[K", line);
  if (place_ == Place::kLastRow) {
    if (shown_row_ != size.rows) Hide();
    // Down and up again makes room if the cursor is on the last row; then scrolling is confined.
    drawing = fmt::format(
        "{}\x1b"
        "7\x1b[1;{}r\x1b[{};1H\x1b[0;7m{}\x1b[0m\x1b[K\x1b"
        "8",
        shown_row_ == 0 ? "\x1b"
                          "D\x1bM"
                        : "",
        size.rows - 1, size.rows, line);
  }
  WriteAll(STDERR_FILENO, drawing);
  shown_row_ = size.rows;
}

void StatusLine::ShowProgress(std::string_view activity, double fraction) {
  if (Due()) Show(fmt::format("weft: {}, {:.0f}%", activity, 100 * fraction));
}

void StatusLine::Hide() {
  if (shown_row_ == 0) return;
  WriteAll(STDERR_FILENO, place_ == Place::kAtCursor ? "\r\x1b[K"
                                                     : fmt::format("\x1b"
                                                                   "7\x1b[r\x1b[{};1H\x1b[K\x1b"
                                                                   "8",
                                                                   shown_row_));
  shown_row_ = 0;
}

}  // namespace weft
