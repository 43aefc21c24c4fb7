// A probe that the kernel takes by a trap: what the kernel is to fetch, and how that becomes
// values.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "expr/hit_decoder.h"
#include "probe/site_values.h"
#include "sample/trap_feed.h"

namespace weft {

// `address` is the site's in its file. The kernel's `bias` is known in advance, if at all.
Reach ReachOfTrap(Trap::Kind kind, uint64_t address, std::optional<uint64_t> bias = std::nullopt);

class TrapSite {
 public:
  // Nothing if the kernel cannot fetch so much. The trap's place is left to the caller.
  static std::optional<TrapSite> Compile(Trap::Kind kind, SiteValues values);

  // False if the hit does not pass the condition.
  bool Fill(const TrapHit& hit, std::string& data) const;
  bool NeedsStackCopy() const;
  const HitDecoder& decoder() const { return *decoder_; }

  Trap trap;
  uint64_t address = 0;  // in its file
  uint64_t offset = 0;   // likewise
  EventKind kind;

 private:
  struct Leaf {
    Term source;
    Term place;  // its kData
    size_t fetch = 0;
    // A number that cannot be read comes as zero. A string at the same address shows the fault.
    std::optional<size_t> witness;
  };

  void AddFetches(Leaf& leaf);
  std::optional<std::string> BytesOf(const Leaf& leaf, const TrapHit& hit) const;

  std::vector<Leaf> leaves_;
  Term condition_;
  std::shared_ptr<const HitDecoder> decoder_;
};

}  // namespace weft
