// Writes a function's stub: its moved instructions, with calls of the runtime among them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "patch/stub_image.h"
#include "patch/x86_64/body.h"
#include "patch/x86_64/rewrite.h"

namespace weft::patch {

inline constexpr int32_t kSlot = 8;  // what a push takes

struct Site {
  enum class When : uint8_t {
    kOnArrival,  // through the node's door, and not by one of the function's own jumps
    kBefore,
    kOnLeaving,  // a branch is taken, or a call has pushed its return address
  };

  uint32_t node = 0;
  When when{};
  bool is_hook = false;
  const ValueSite* values = nullptr;
  uint32_t id = 0;  // a HookKind, a ValueSiteId, or a SiteId that counts functions from zero
  int32_t return_slot = 0;  // where the call's return address is, from the stack pointer
};

// Offsets in the stub file, for each node that is moved.
struct StubLabels {
  uint32_t door = 0;
  uint32_t inside = 0;  // past the sites for arrival
};

// `sites` are sorted by node and then by time, and their nodes are moved.
std::vector<StubLabels> WriteStub(const Body& body, const std::vector<Fate>& fates,
                                  std::span<const Site> sites, StubImage& image);

}  // namespace weft::patch
