// Finds the bytes that a site's values point at. Untraced, the program would never read them, so a
// wild pointer must do no harm.
#include <algorithm>

#include "runtime/runtime.h"

namespace weft::runtime {
namespace {

constexpr uint32_t kSmallestPage = 4096;
constexpr uint32_t kPageNumberBits = 36;

bool AskKernel(uint64_t address) {
  if (address / kSmallestPage == AddressOf(&address) / kSmallestPage) return true;
  const Readable readable = ProbePage(address);
  if (readable == Readable::kUnknown) Note(Mishap::kValueUnchecked);
  return readable == Readable::kYes;
}

// To ask costs several times as much as the whole marker, so an answer holds until the recorder's
// next heartbeat.
bool WasLatelyReadable(uint64_t address) {
  const uint64_t page = address / kSmallestPage;
  if (page == 0 || (page >> kPageNumberBits) != 0) return AskKernel(address);
  const uint64_t moment = Area().heartbeat + (uint64_t{0x9e3779b1} * Settings().recorder_pid);
  const uint64_t answer = (moment << kPageNumberBits) | page;
  uint64_t& known = weft_state.readable_pages[page % weft_state.readable_pages.size()];
  if (__atomic_load_n(&known, __ATOMIC_RELAXED) == answer) return true;
  if (!AskKernel(address)) return false;
  __atomic_store_n(&known, answer, __ATOMIC_RELAXED);
  return true;
}

}  // namespace

Text FindPointee(Pointee pointee, const uint64_t* words) {
  const uint64_t address = words[pointee.value];
  const char* start = At<const char>(address);
  uint32_t most_bytes = pointee.most_bytes;
  if (pointee.length == Pointee::kNumber) {
    const bool crosses = (address % kSmallestPage) + most_bytes > kSmallestPage;
    const bool is_whole = AskKernel(address) && (!crosses || AskKernel(address + most_bytes - 1));
    return is_whole ? Text{start, most_bytes} : Text{};
  }
  if (pointee.length != Pointee::kNoLength) {
    most_bytes = std::min(most_bytes, static_cast<uint32_t>(words[pointee.length]));
  }
  uint32_t length = 0;
  while (length < most_bytes) {
    if (!WasLatelyReadable(address + length)) return {};
    const uint32_t in_page = kSmallestPage - ((address + length) % kSmallestPage);
    const uint32_t end = std::min(most_bytes, length + in_page);
    while (length < end && start[length] != '\0') ++length;
    if (length < end) break;
  }
  return {start, length};
}

}  // namespace weft::runtime
