#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <type_traits>

namespace weft {

// Runs `work` on another thread, if one can be had, and calls `meanwhile` once in each `period`.
template <typename Work>
std::invoke_result_t<Work> RunAside(Work work, std::chrono::milliseconds period,
                                    const std::function<void()>& meanwhile) {
  auto result = std::async(std::launch::async | std::launch::deferred, std::move(work));
  while (result.wait_for(period) == std::future_status::timeout) meanwhile();
  return result.get();
}

}  // namespace weft
