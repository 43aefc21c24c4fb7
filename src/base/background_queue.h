#pragma once

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace weft {

// Answers requests in order on a thread of its own. Destruction drops those not yet begun.
template <typename Request, typename Answer>
class BackgroundQueue {
 public:
  explicit BackgroundQueue(std::function<Answer(const Request&)> answer)
      : answer_(std::move(answer)), thread_([this](const std::stop_token& stop) { Work(stop); }) {}

  void Submit(const std::vector<Request>& requests) {
    if (requests.empty()) return;
    const std::lock_guard lock(mutex_);
    requests_.insert(requests_.end(), requests.begin(), requests.end());
    submitted_.notify_one();
  }

  std::vector<std::pair<Request, Answer>> TakeAnswers() {
    const std::lock_guard lock(mutex_);
    return std::exchange(answers_, {});
  }

  // Returns how many requests are still unanswered.
  size_t WaitUntilIdle(std::chrono::milliseconds limit) {
    std::unique_lock lock(mutex_);
    idle_.wait_for(lock, limit, [this] { return requests_.empty(); });
    return requests_.size();
  }

 private:
  void Work(const std::stop_token& stop) {
    // A batch thread keeps its fair share, but does not push the target off its CPU as it wakes.
    const sched_param no_priority{};
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
    std::unique_lock lock(mutex_);
    while (submitted_.wait(lock, stop, [this] { return !requests_.empty(); }) &&
           !stop.stop_requested()) {
      const Request request = requests_.front();
      lock.unlock();
      Answer answer = answer_(request);
      lock.lock();
      answers_.emplace_back(request, std::move(answer));
      requests_.pop_front();
      if (requests_.empty()) idle_.notify_all();
    }
  }

  std::function<Answer(const Request&)> answer_;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::condition_variable idle_;
  std::deque<Request> requests_;
  std::vector<std::pair<Request, Answer>> answers_;
  std::jthread thread_;  // last, so that it ends before the rest goes
};

}  // namespace weft
