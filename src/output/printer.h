#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace weft {

enum class Style : uint8_t { kPlain, kBold, kDim, kHot, kWarm, kWarning };

struct TerminalSize {
  size_t columns = 80;
  size_t rows = 24;
};

// Nothing if `fd` is no terminal.
std::optional<TerminalSize> SizeOfTerminal(int fd);

// Whether `fd` is a terminal that understands escape sequences.
bool IsSmartTerminal(int fd);

// Buffered text for a terminal, a pipe or a file. It escapes nothing: text from a recording must
// go through Printable first.
class Printer {
 public:
  explicit Printer(int fd);
  Printer(const Printer&) = delete;
  ~Printer() { Finish().IgnoreError(); }

  // On a terminal, sends all output through the user's pager. Call it before the first write.
  void UsePager();

  // The terminal's width; nothing if lines may be of any length.
  std::optional<size_t> width() const { return width_; }

  // `text` in colour, if colour is wanted here.
  std::string Styled(Style style, std::string_view text) const;

  void Write(std::string_view text) {
    buffer_.append(text);
    if (buffer_.size() >= kBufferSize) Flush();
  }

  template <typename... Args>
  void Print(fmt::format_string<Args...> format, Args&&... args) {
    Write(fmt::format(format, std::forward<Args>(args)...));
  }

  // True once nothing more can be written, as when the reader of a pipe has gone.
  bool closed() const { return error_ != 0; }

  // Flushes, and waits for the pager. A closed pipe is no error.
  Status Finish();

 private:
  static constexpr size_t kBufferSize = 1 << 16;

  void Flush();

  int fd_;
  std::optional<size_t> width_;
  bool colour_;
  FILE* pager_ = nullptr;
  std::string buffer_;
  int error_ = 0;
};

}  // namespace weft
