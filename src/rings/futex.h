// Waiting and waking on a word that another process shares.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace weft {

// Returns early if the word is not `value`. The limit is under a second.
template <typename T>
void AwaitChange(std::atomic<T>& word, T value, uint64_t limit_ns) {
  const timespec limit{.tv_sec = 0, .tv_nsec = static_cast<long>(limit_ns)};
  syscall(SYS_futex, &word, FUTEX_WAIT, static_cast<uint32_t>(value), &limit);
}

template <typename T>
void WakeWaiters(std::atomic<T>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT32_MAX);
}

}  // namespace weft
