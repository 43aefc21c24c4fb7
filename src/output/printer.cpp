#include "output/printer.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

std::optional<std::string_view> Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
}

bool IsInstalled(std::string_view command) {
  const std::string program(TakeWord(command));
  if (program.find('/') != std::string::npos) return access(program.c_str(), X_OK) == 0;
  return std::ranges::any_of(
      Split(Environment("PATH").value_or(""), ':'), [&](std::string_view directory) {
        return access(fmt::format("{}/{}", directory, program).c_str(), X_OK) == 0;
      });
}

}  // namespace

std::optional<TerminalSize> SizeOfTerminal(int fd) {
  if (isatty(fd) == 0) return std::nullopt;
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
    return TerminalSize{};
  return TerminalSize{size.ws_col, size.ws_row};
}

bool IsSmartTerminal(int fd) { return isatty(fd) != 0 && Environment("TERM") != "dumb"; }

Printer::Printer(int fd)
    : fd_(fd), colour_(IsSmartTerminal(fd) && Environment("NO_COLOR").value_or("").empty()) {
  if (const std::optional<TerminalSize> size = SizeOfTerminal(fd)) width_ = size->columns;
}

void Printer::UsePager() {
  const std::string_view fallback = IsSmartTerminal(fd_) && Environment("TERM") ? "less" : "";
  const std::string pager(
      Environment("WEFT_PAGER").value_or(Environment("PAGER").value_or(fallback)));
  if (!width_ || Trim(pager).empty() || !IsInstalled(pager)) return;
  // Quit if it fits one screen, show colour, and leave the text there.
  setenv("LESS", "FRX", 0);
  pager_ = popen(pager.c_str(), "we");  // NOLINT(cert-env33-c): $PAGER is a shell command
  if (pager_ != nullptr) fd_ = fileno(pager_);
}

std::string Printer::Styled(Style style, std::string_view text) const {
  constexpr std::array<std::string_view, 6> kCodes = {"", "1", "2", "31", "32", "33"};
  if (!colour_ || style == Style::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(style)], text);
}

void Printer::Flush() {
  if (error_ == 0 && !WriteAll(fd_, buffer_)) error_ = errno;
  buffer_.clear();
}

Status Printer::Finish() {
  Flush();
  if (pager_ != nullptr) {
    signal(SIGINT, SIG_IGN);  // Ctrl-C is the pager's now; the shell must not return beneath it
    pclose(std::exchange(pager_, nullptr));
    error_ = EPIPE;
  }
  if (error_ == 0 || error_ == EPIPE) return Ok();
  return Failure("cannot write the output: {}; make room, or send it elsewhere", ErrnoText(error_));
}

}  // namespace weft
