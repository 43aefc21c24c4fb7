// Some probes that the kernel takes by traps, from their start to their events.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "probe/trap_site.h"

namespace weft {

// For the recorder's main thread.
class TrapSet {
 public:
  // The request's traps are those of the sites.
  static Result<std::unique_ptr<TrapSet>> Start(std::vector<TrapSite> sites,
                                                TrapFeed::Request request, bool with_stacks,
                                                Sink& sink, CodeContext& code);

  // If there are any, the hits of other threads are dropped.
  void KeepOnly(std::vector<int> tids) { only_threads_ = std::move(tids); }

  TrapFeed& feed() { return *feed_; }
  uint64_t hits() const { return hits_; }

 private:
  void Write(const TrapHit& hit);

  std::vector<TrapSite> sites_;
  std::vector<KindId> kinds_;
  bool with_stacks_ = false;
  std::vector<int> only_threads_;
  Sink* sink_ = nullptr;
  uint64_t hits_ = 0;
  std::string data_;
  HitValues values_;
  std::unique_ptr<TrapFeed> feed_;
};

}  // namespace weft
