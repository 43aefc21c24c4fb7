#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <deque>
#include <optional>

namespace weft {

inline constexpr std::array kRelayedSignals = {SIGTERM, SIGINT,  SIGHUP, SIGQUIT,
                                               SIGUSR1, SIGUSR2, SIGALRM};

// What the signals that weft receives mean. It does no I/O.
class SignalPolicy {
 public:
  // How long a signal is held to see whether the command gets it too: systemd signals a service's
  // processes one by one.
  static constexpr uint64_t kGraceNs = 100'000'000;

  explicit SignalPolicy(bool ignore_hangup) : ignore_hangup_(ignore_hangup) {}

  void Receive(int number, uint64_t now_ns, bool command_is_running);

  // A signal whose grace is over, to be passed on unless the command got it by itself.
  std::optional<int> TakeDue(uint64_t now_ns);

  bool HoldsSignals() const { return !held_.empty(); }

  // Not while a signal is held, so that the command gets the last one as well.
  bool EndsRecording() const { return end_asked_ns_ != 0 && held_.empty(); }

  // When the recording was last asked to end; zero if never.
  uint64_t end_asked_ns() const { return end_asked_ns_; }

 private:
  struct Held {
    int number;
    uint64_t received_ns;
  };

  bool ignore_hangup_;
  std::deque<Held> held_;
  std::optional<uint64_t> first_terminate_ns_;
  uint64_t end_asked_ns_ = 0;
};

}  // namespace weft
