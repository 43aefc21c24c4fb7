// What a stub and the runtime agree on. Code that runs inside the target includes this too.
#pragma once

#include <cstdint>

namespace weft {

// What a site says of its function.
enum class SiteEdge : uint8_t {
  kEnter = 0,
  kReturn = 1,
  kTailCall = 2,      // it leaves by a jump
  kEnterUntimed = 3,  // a call into a library, whose return no site will see
};

inline constexpr uint32_t kSiteEdgeBits = 2;

// Functions are numbered from 1, so that no site is 0.
constexpr uint32_t SiteId(uint32_t function, SiteEdge edge) {
  return (function << kSiteEdgeBits) | static_cast<uint32_t>(edge);
}

// Places where the runtime must learn what the program is about to do.
enum class HookKind : uint8_t {
  kSystemCall = 0,     // before a system call instruction, with its registers loaded
  kLoaderChanged = 1,  // the entry of the loader's function for debuggers
  kFindObject = 2,     // the entry of _dl_find_object
  // Before the number of one of these system calls is loaded, and after its first argument is.
  kClone = 3,
  kClone3 = 4,
};

// On x86-64 a stub calls the runtime in this way, and gets back every register and flag:
//     lea  -kRedZone(%rsp), %rsp
//     push $id                        a SiteId, or a HookKind
//     call *entry(%rip)               the runtime's entry for events, or the one for hooks
//     lea  kRedZone+8(%rsp), %rsp
// An event's stack pointer is the one from before the first `lea`, and must be the address of the
// call's return address; a site that lies after the return therefore steps 8 bytes further.
// At one address, hooks come before events: a hook at an entry may return to the function's caller.
inline constexpr uint32_t kRedZone = 128;

}  // namespace weft
