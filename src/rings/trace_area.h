// The recorder's side of the memory that a traced program logs to.
#pragma once

#include <linux/futex.h>

#include <cstdint>
#include <memory>

#include "base/mapping.h"
#include "base/status.h"
#include "base/unique_fd.h"
#include "runtime/shared_area.h"

namespace weft {

// In bytes. Some AArch64 kernels give a process only 39 bits.
uint64_t OwnAddressSpace();

// As many rings of that size as the limits on file size and address space leave room for, in weft
// and in the process `pid`.
Result<AreaShape> FitAreaShape(uint64_t ring_size, int pid,
                               uint64_t address_space = OwnAddressSpace());

class TraceArea {
 public:
  // `file` is an empty memory file, opened apart from the program's own descriptor for it.
  static Result<std::unique_ptr<TraceArea>> Create(UniqueFd file, AreaShape shape);

  const AreaShape& shape() const { return shape_; }
  uint64_t inode() const { return inode_; }
  AreaHeader& header() const { return *static_cast<AreaHeader*>(memory_.data()); }
  RingHeader& ring(uint32_t index) const;
  uint32_t RingsUsed() const { return std::min(header().rings_used.load(), shape_.ring_count); }

  // The program locks the file before it closes it. The lock then lasts as long as any process
  // has the mapping, which tells of forks that weft has never heard from.
  bool IsMapped() const;

  // Takes the memory for a ring's slots now, so that its thread's first lap costs less.
  void Warm(uint32_t index) const;

  // Gives back the memory of a ring's slots.
  void Release(uint32_t index) const;

  // From Open until Close, the kernel tells the program if the calling thread dies.
  void Open();
  void Close() const;

 private:
  UniqueFd file_;
  AreaShape shape_{};
  uint64_t inode_ = 0;
  Mapping memory_;
  robust_list_head death_list_{};
  robust_list death_entry_{};
};

}  // namespace weft
