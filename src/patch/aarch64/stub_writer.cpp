#include "patch/aarch64/stub_writer.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "patch/aarch64/assembler.h"
#include "patch/aarch64/value_pusher.h"

namespace weft::patch {
namespace {

// The load that does from a register's address what this literal load does from its own.
uint32_t LoadThrough(const ArmInstruction& load, uint32_t base) {
  constexpr std::array<uint32_t, 3> kGeneral = {0xb9400000, 0xf9400000, 0xb9800000};  // w, x, sw
  constexpr std::array<uint32_t, 3> kVector = {0xbd400000, 0xfd400000, 0x3dc00000};   // s, d, q
  return (BitsOf(load.word, 26, 1) != 0 ? kVector : kGeneral)[BitsOf(load.word, 30, 2)] |
         (base << 5) | load.destination();
}

class ArmStubWriter {
 public:
  ArmStubWriter(const ArmBody& body, const MovedNodes& moved, std::span<const Site> sites,
                StubImage& image)
      : body_(body), moved_(moved), sites_(sites), image_(image), code_(image) {}

  void Run() {
    for (const auto& [index, is_replaced] : moved_) {
      if (is_replaced) WriteDoor(index);
      WriteNode(index);
    }
    for (const auto& [jump, node] : inner_jumps_) code_.Aim(jump, insides_.at(node));
    code_.Finish();
  }

 private:
  std::span<const Site> SitesAt(uint32_t node, Site::When when) const {
    return std::ranges::equal_range(sites_, std::pair(node, when), {}, [](const Site& site) {
      return std::pair(site.node, site.when);
    });
  }

  // A call stays one, so that the CPU expects its return; unless a value may be in the old x30.
  bool KeepsCall(uint32_t index) const {
    return body_.nodes[index].IsCall() &&
           std::ranges::all_of(std::ranges::equal_range(sites_, index, {}, &Site::node),
                               [](const Site& site) { return site.values == nullptr; });
  }

  void WriteDoor(uint32_t index) {
    const ArmNode& node = body_.nodes[index];
    const uint32_t door =
        BranchWord(KeepsCall(index) ? kCallOpcode : kJumpOpcode, code_.Here() - node.address);
    image_.writes.push_back({.address = node.address,
                             .offset = static_cast<uint32_t>(image_.before.size()),
                             .size = kWordSize,
                             .distance_end = kWordSize});
    image_.before.append(reinterpret_cast<const char*>(&node.word), kWordSize);
    image_.after.append(reinterpret_cast<const char*>(&door), kWordSize);
  }

  void WriteSites(uint32_t node, Site::When when) {
    for (const Site& site : SitesAt(node, when)) {
      code_.Borrow();
      if (site.values != nullptr) {
        PushValues(*site.values, code_);
        code_.CallRuntime(kValueEntryOffset, site.id);
      } else {
        code_.CallRuntime(site.is_hook ? kHookEntryOffset : kEventEntryOffset, site.id);
      }
      code_.GiveBack();
    }
  }

  // By way of the original if that can be, so that a thread leaves stubs that have been given up.
  void JumpTo(uint64_t address, uint32_t node) {
    const auto copy = moved_.find(node);
    if (copy != moved_.end() && (!copy->second || !SitesAt(node, Site::When::kOnArrival).empty())) {
      inner_jumps_.emplace_back(code_.Jump(), node);
    } else {
      code_.JumpTo(address);
    }
  }

  void WriteJump(uint32_t index) {
    WriteSites(index, Site::When::kOnLeaving);
    JumpTo(body_.nodes[index].target, body_.nodes[index].target_node);
  }

  void WriteBranch(uint32_t index) {
    code_.Word(body_.nodes[index].WithDistance(2));
    const uint32_t not_taken = code_.Jump();
    WriteJump(index);
    code_.Aim(not_taken, code_.Here());
  }

  // From a page that is not guarded, a jump may land wherever a call may.
  void WriteCall(uint32_t index) {
    constexpr uint32_t kLinks = 1 << 21;
    const ArmNode& node = body_.nodes[index];
    WriteSites(index, Site::When::kOnLeaving);
    code_.LoadAddress(kLinkRegister, node.end());
    if (node.flow == ArmFlow::kCall) return code_.JumpTo(node.target);
    code_.Word(node.word & ~kLinks);
  }

  // Compares the target, which is in the scratch register, with the ends of one part.
  void JumpIfWithin(const Fragment& part, std::vector<uint32_t>& jumps, uint32_t& at_entry) {
    const auto distance_from = [&](uint64_t address) {
      code_.LoadAddress(kLinkRegister, address);
      code_.Word(0xcb1e021e);  // sub x30, x16, x30
    };
    distance_from(part.start);
    if (part.start == body_.address) at_entry = code_.JumpIfZero(kLinkRegister);
    const uint32_t below = code_.JumpIfNegative(kLinkRegister);
    distance_from(part.end);
    jumps.push_back(code_.JumpIfNegative(kLinkRegister));
    code_.Aim(below, code_.Here());
  }

  // It is an exit only if its target lies outside the function, or starts it anew.
  void WriteIndirectJump(uint32_t index) {
    const ArmNode& node = body_.nodes[index];
    std::vector<uint32_t> stays;
    uint32_t at_entry = 0;
    code_.Borrow();
    code_.LoadOriginal(kScratch, node.first_source());
    for (const Fragment& part : body_.parts) JumpIfWithin(part, stays, at_entry);
    const uint32_t leaves = code_.Jump();

    for (const uint32_t jump : stays) code_.Aim(jump, code_.Here());
    code_.GiveBack();
    code_.Word(node.word);
    code_.NoteBorrowed();

    code_.Aim(at_entry, code_.Here());
    if (node.may_loop) {
      code_.GiveBack();
      JumpTo(body_.address, body_.entry);
      code_.NoteBorrowed();
    }

    code_.Aim(leaves, code_.Here());
    code_.GiveBack();
    WriteSites(index, Site::When::kOnLeaving);
    code_.Word(node.word);
  }

  void WriteLiteralLoad(const ArmNode& node) {
    if (node.literal_size() == 0) return;
    const bool can_hold_address =
        BitsOf(node.word, 26, 1) == 0 && node.destination() < kLinkRegister;
    if (can_hold_address) {
      code_.LoadAddress(node.destination(), node.target);
      code_.Word(LoadThrough(node, node.destination()));
      return;
    }
    code_.Borrow();
    code_.LoadAddress(kScratch, node.target);
    code_.Word(LoadThrough(node, kScratch));
    if (node.destination() == kLinkRegister) code_.Store(kLinkRegister, sizeof(uint64_t));
    code_.GiveBack();
  }

  void WriteCopy(const ArmNode& node) {
    // A site ends in a load, after which a Cortex-A53 can get this wrong (erratum 835769).
    if (node.MultipliesWide()) code_.Word(kNoOp);
    if (node.relative == Relative::kNone) {
      code_.Word(node.word);
    } else if (node.relative == Relative::kLiteral) {
      WriteLiteralLoad(node);
    } else if (node.destination() != kStackOrZero) {
      code_.LoadAddress(node.destination(), node.target);
    }
  }

  void WriteContinuation(uint32_t index) {
    const uint32_t next = index + 1;
    if (body_.Adjoins(next) && moved_.contains(next) && !KeepsCall(next)) return;
    code_.StandFor(body_.nodes[index].end());
    code_.JumpTo(body_.nodes[index].end());
  }

  void WriteNode(uint32_t index) {
    const ArmNode& node = body_.nodes[index];
    code_.StandFor(node.address);
    WriteSites(index, Site::When::kOnArrival);
    insides_[index] = code_.Here();
    WriteSites(index, Site::When::kBefore);
    if (node.IsCall()) return WriteCall(index);
    if (node.flow == ArmFlow::kJump) return WriteJump(index);
    if (node.flow == ArmFlow::kIndirectJump &&
        (node.may_loop || !SitesAt(index, Site::When::kOnLeaving).empty())) {
      return WriteIndirectJump(index);
    }
    if (node.flow == ArmFlow::kBranch) {
      WriteBranch(index);
    } else {
      WriteSites(index, Site::When::kOnLeaving);
      WriteCopy(node);
    }
    if (node.FallsThrough() || node.flow == ArmFlow::kUndefined) WriteContinuation(index);
  }

  const ArmBody& body_;
  const MovedNodes& moved_;
  const std::span<const Site> sites_;
  StubImage& image_;
  ArmAssembler code_;
  std::map<uint32_t, uint32_t> insides_;  // where each copy is, past its sites for arrival
  std::vector<std::pair<uint32_t, uint32_t>> inner_jumps_;  // a jump, and the node that it means
};

}  // namespace

void WriteStub(const ArmBody& body, const MovedNodes& moved, std::span<const Site> sites,
               StubImage& image) {
  ArmStubWriter(body, moved, sites, image).Run();
}

}  // namespace weft::patch
