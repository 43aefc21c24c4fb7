#include "patch/x86_64/door_writer.h"

#include <algorithm>
#include <cstring>

namespace weft::patch {
namespace {

constexpr char kUnreachable = '\xcc';
constexpr char kIgnoredPrefix = '\x2e';

class DoorWriter {
 public:
  DoorWriter(const Body& body, const std::vector<Fate>& fates,
             const std::vector<StubLabels>& labels, std::vector<Island> islands, StubImage& image)
      : body_(body), fates_(fates), labels_(labels), image_(image), islands_(std::move(islands)) {
    std::ranges::sort(islands_, std::greater(), &Island::address);
  }

  void Run() {
    for (uint32_t i = 0; i < fates_.size(); ++i) {
      const uint32_t target = body_.nodes[i].target_node;
      if (fates_[i].moved) {
        i = WriteRun(i);
      } else if (target != kNoIndex && fates_[target].moved && !fates_[target].in_call &&
                 !body_.nodes[i].IsShortJump() && body_.nodes[i].flow != Flow::kOddBranch) {
        Begin(i);
        image_.after.append(body_.BytesOf(i));
        PointAt(body_.nodes[i].size, labels_[target].inside);
      }
    }
  }

 private:
  void Begin(uint32_t node) {
    image_.writes.push_back({.address = body_.nodes[node].address,
                             .offset = static_cast<uint32_t>(image_.before.size())});
    Extend(node);
  }

  void Extend(uint32_t node) {
    image_.before.append(body_.BytesOf(node));
    image_.writes.back().size += body_.nodes[node].size;
  }

  char& ByteOfWrite(uint32_t offset) { return image_.after[image_.writes.back().offset + offset]; }

  void PointAt(uint32_t instruction_end, uint32_t stub_offset) {
    StubImage::Write& write = image_.writes.back();
    write.distance_end = instruction_end;
    const uint32_t distance = stub_offset - write.address - instruction_end;
    std::memcpy(&ByteOfWrite(instruction_end - sizeof distance), &distance, sizeof distance);
  }

  void WriteJump(uint32_t stub_offset) {
    ByteOfWrite(0) = '\xe9';
    PointAt(kJumpSize, stub_offset);
  }

  void WriteHop(int8_t distance) {
    ByteOfWrite(0) = '\xeb';
    ByteOfWrite(1) = static_cast<char>(distance);
  }

  // At the end of the latest write.
  void WriteCall(uint32_t stub_offset) {
    const uint32_t size = image_.writes.back().size;
    ByteOfWrite(size - kJumpSize) = '\xe8';
    PointAt(size, stub_offset);
  }

  // Starts a new write within the latest, as a write holds one distance.
  void SplitAt(uint64_t address) {
    StubImage::Write& write = image_.writes.back();
    const uint32_t kept = address - write.address;
    if (kept == 0) return;
    const StubImage::Write rest = {address, write.offset + kept, write.size - kept};
    write.size = kept;
    image_.writes.push_back(rest);
  }

  // Those that are in the latest write.
  void WriteIslands() {
    for (; !islands_.empty(); islands_.pop_back()) {
      const auto [address, stub_offset] = islands_.back();
      const StubImage::Write& write = image_.writes.back();
      if (address - write.address >= write.size) return;
      SplitAt(address);
      WriteJump(stub_offset);
    }
  }

  // Overwrites the moved nodes up to the next door, and returns the last of them.
  uint32_t WriteRun(uint32_t first) {
    Begin(first);
    uint32_t last = first;
    // A call door must end where its call did, even if that never returns.
    while (!body_.nodes[last].IsCall() && body_.Adjoins(last + 1) && fates_[last + 1].moved &&
           fates_[last + 1].door == Door::kNone) {
      Extend(++last);
    }
    const Fate& fate = fates_[first];
    const bool is_padded_call = fate.door == Door::kCall && fate.hop == 0;
    image_.after.append(image_.writes.back().size, is_padded_call ? kIgnoredPrefix : kUnreachable);
    if (fate.door == Door::kJump) WriteJump(labels_[first].door);
    if (fate.door == Door::kHop || fate.hop != 0) WriteHop(fate.hop);
    WriteIslands();
    if (fate.door == Door::kCall) {
      if (!is_padded_call) {
        const uint64_t door = body_.nodes[last].end() - kJumpSize;
        SplitAt(door);
        image_.detours.push_back({body_.nodes[first].address, door});
      }
      WriteCall(labels_[first].door);
    }
    return last;
  }

  const Body& body_;
  const std::vector<Fate>& fates_;
  const std::vector<StubLabels>& labels_;
  StubImage& image_;
  std::vector<Island> islands_;  // the lowest is last
};

}  // namespace

void WriteDoors(const Body& body, const std::vector<Fate>& fates,
                const std::vector<StubLabels>& labels, std::vector<Island> islands,
                StubImage& image) {
  DoorWriter(body, fates, labels, std::move(islands), image).Run();
}

}  // namespace weft::patch
