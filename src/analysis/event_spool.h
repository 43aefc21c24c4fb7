#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/event_walk.h"
#include "base/bytes.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace weft {

// Sorts events by task, which a Reader cannot do. What does not fit in memory goes to a temporary
// file that has no name.
class EventSpool {
 public:
  static constexpr size_t kUsualMemory = 16 << 20;

  explicit EventSpool(const Catalog& catalog, size_t most_bytes = kUsualMemory);

  // In time order.
  void Add(const ListedEvent& listed) { Add(listed.event.task, listed); }
  // Among the events of `home`, though it keeps its own task.
  void Add(TaskId home, const ListedEvent& listed);

  // Those that have events, in the order of their first.
  const std::vector<TaskId>& tasks() const { return tasks_; }
  uint64_t first_time_ns(TaskId task) const { return threads_[Index(task)].first_ns; }

  // A failure to write or to read, so far.
  const Status& status() const { return status_; }

  // One task's events, once all have been added. They can be taken only once.
  class Cursor {
   public:
    Cursor(EventSpool& spool, TaskId task);
    Cursor(const Cursor&) = delete;

    bool done() const { return done_; }
    ListedEvent current() const { return {event_, span_}; }
    void Advance();

   private:
    bool Refill();

    EventSpool& spool_;
    TaskId home_;
    size_t next_extent_ = 0;
    std::string bytes_;
    ByteCursor in_;
    Event event_;
    std::vector<Value> values_;
    std::optional<Span> span_;
    bool done_ = false;
  };

 private:
  struct Extent {
    uint64_t offset;
    size_t size;
  };
  struct Thread {
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;
    std::vector<Extent> extents;
    ByteWriter latest;
  };

  void Spill();

  const Catalog& catalog_;
  size_t most_bytes_;
  size_t held_bytes_ = 0;
  std::vector<Thread> threads_;
  std::vector<TaskId> tasks_;
  UniqueFd file_;
  uint64_t file_size_ = 0;
  Status status_;
};

// Values as bytes, with their types. The strings that it gives back are views of those bytes.
void PackValues(std::span<const Value> values, ByteWriter& out);
void UnpackValues(ByteCursor& in, std::span<Value> values);

}  // namespace weft
