#include "recorder/signal_policy.h"

#include "base/clock.h"

namespace weft {
namespace {

// timeout(1) signals its child and then the group. The kernel would merge the two for a command
// that ran on its own.
constexpr uint64_t kSameSignalNs = 10 * kMillisecond;

}  // namespace

void SignalPolicy::Receive(int number, uint64_t now_ns, bool command_is_running) {
  if (!command_is_running) {
    const bool asks_to_end = number == SIGTERM || number == SIGINT || number == SIGQUIT ||
                             (number == SIGHUP && !ignore_hangup_);
    if (asks_to_end) end_asked_ns_ = now_ns;
    return;
  }
  for (const Held& held : held_) {
    if (held.number == number && now_ns - held.received_ns < kSameSignalNs) return;
  }
  held_.push_back({number, now_ns});
  if (number != SIGTERM) return;
  if (!first_terminate_ns_) first_terminate_ns_ = now_ns;
  if (now_ns - *first_terminate_ns_ >= kSecond) end_asked_ns_ = now_ns;
}

std::optional<int> SignalPolicy::TakeDue(uint64_t now_ns) {
  if (held_.empty() || now_ns - held_.front().received_ns < kGraceNs) return std::nullopt;
  const int number = held_.front().number;
  held_.pop_front();
  return number;
}

}  // namespace weft
