#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

namespace weft {

// The two columns of a growing calls chunk that have an entry for each event.
class CallEventColumns {
 public:
  static constexpr size_t kFullCapacity = 1 << 18;

  size_t size() const { return size_; }
  uint16_t* sequence() const { return storage_.get(); }
  uint8_t* pauses() const { return reinterpret_cast<uint8_t*>(storage_.get() + capacity_); }

  // The new entries have no value yet.
  void Extend(size_t more) {
    if (size_ + more > capacity_) {
      CallEventColumns larger = WithRoomFor(size_ + more);
      std::copy_n(sequence(), size_, larger.sequence());
      std::copy_n(pauses(), size_, larger.pauses());
      larger.size_ = size_;
      *this = std::move(larger);
    }
    size_ += more;
  }

  // Faulting fresh pages in would cost as much as filling them.
  void Recycle() && {
    if (capacity_ == kFullCapacity) Spare() = std::move(*this);
  }

 private:
  static constexpr size_t kMostSmallCapacity = 1 << 14;

  static CallEventColumns& Spare() {
    static thread_local CallEventColumns spare;
    return spare;
  }

  static CallEventColumns WithRoomFor(size_t count) {
    CallEventColumns columns;
    columns.capacity_ = count > kMostSmallCapacity ? std::max(count, kFullCapacity) : count * 2;
    if (columns.capacity_ == kFullCapacity && Spare().storage_) return std::move(Spare());
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would touch every page.
    columns.storage_ = std::make_unique_for_overwrite<uint16_t[]>((columns.capacity_ * 3 + 1) / 2);
    return columns;
  }

  std::unique_ptr<uint16_t[]> storage_;  // NOLINT(modernize-avoid-c-arrays)
  size_t capacity_ = 0;
  size_t size_ = 0;
};

}  // namespace weft
