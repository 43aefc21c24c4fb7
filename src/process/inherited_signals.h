#pragma once

#include <csignal>

namespace weft {

// The signal state that weft was started with, which the command must get in turn.
class InheritedSignals {
 public:
  InheritedSignals() {
    sigprocmask(SIG_SETMASK, nullptr, &mask_);
    sigemptyset(&ignored_);
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action{};
      if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) {
        sigaddset(&ignored_, number);
      }
    }
  }

  bool WasIgnored(int number) const { return sigismember(&ignored_, number) == 1; }

  // Safe between fork and exec.
  void Restore() const {
    for (int number = 1; number < NSIG; ++number) {
      if (WasIgnored(number)) signal(number, SIG_IGN);
    }
    sigprocmask(SIG_SETMASK, &mask_, nullptr);
  }

 private:
  sigset_t mask_{};
  sigset_t ignored_{};
};

}  // namespace weft
