#include "base/thread_group.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <utility>

namespace weft {
namespace {

// It is ignored by default, and nothing else in weft uses it.
constexpr int kInterruptSignal = SIGURG;

void AcceptInterruptions() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kInterruptSignal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace

bool ThreadGroup::Start(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  members_.remove_if([](const Member& member) { return member.ended.load(); });
  Member& member = members_.emplace_back();
  ++started_;
  try {
    member.thread = std::jthread([this, &member, job = std::move(job)]() mutable {
      AcceptInterruptions();
      std::exchange(job, nullptr)();
      ++ended_;
      member.ended = true;
    });
  } catch (const std::system_error&) {
    members_.pop_back();
    ++ended_;
    return false;
  }
  return true;
}

void ThreadGroup::Close(const std::function<void()>& meanwhile) {
  std::unique_lock lock(mutex_);
  closed_ = true;
  std::list<Member> members = std::move(members_);
  members_.clear();
  lock.unlock();

  struct sigaction action{};
  action.sa_handler = [](int) {};
  sigaction(kInterruptSignal, &action, nullptr);
  // Again and again, as a signal can come just before the wait.
  while (!IsIdle()) {
    for (Member& member : members) {
      if (!member.ended) pthread_kill(member.thread.native_handle(), kInterruptSignal);
    }
    usleep(200);
    if (!IsIdle()) meanwhile();
  }
}

}  // namespace weft
