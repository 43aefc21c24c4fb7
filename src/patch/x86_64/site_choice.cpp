#include "patch/x86_64/site_choice.h"

#include <algorithm>
#include <tuple>

namespace weft::patch {
namespace {

using When = Site::When;

bool PushesRegister(std::string_view bytes) {
  return (bytes.back() & 0xf8) == 0x50 &&
         (bytes.size() == 1 || (bytes.size() == 2 && bytes[0] == 0x41));
}

}  // namespace

void SiteChoice::AddEvent(uint32_t node, When when, uint32_t number, SiteEdge edge,
                          int32_t return_slot) {
  sites_.push_back(
      {.node = node, .when = when, .id = SiteId(number, edge), .return_slot = return_slot});
}

std::vector<Hook> SiteChoice::AddHooks(const std::vector<Hook>& hooks) {
  std::vector<Hook> refused;
  for (const Hook& hook : hooks) {
    const bool at_entry = hook.address == body_.address && hook.kind != HookKind::kSystemCall;
    const uint32_t node = at_entry ? body_.entry : body_.NodeAt(hook.address);
    if (node == kNoIndex || body_.nodes[node].dead || !rewrite_.Move(node)) {
      refused.push_back(hook);
      continue;
    }
    sites_.push_back({.node = node,
                      .when = at_entry ? When::kOnArrival : When::kBefore,
                      .is_hook = true,
                      .id = static_cast<uint32_t>(hook.kind)});
  }
  return refused;
}

std::vector<ValueRequest> SiteChoice::AddValues(const std::vector<ValueRequest>& values) {
  std::vector<ValueRequest> refused;
  for (const ValueRequest& value : values) {
    const ValueSite& site = *value.site;
    const uint32_t node = body_.NodeAt(site.address);
    if (node == kNoIndex || body_.nodes[node].dead || !rewrite_.Move(node)) {
      refused.push_back(value);
      continue;
    }
    sites_.push_back({.node = node,
                      .when = When::kBefore,
                      .values = &site,
                      .id = ValueSiteId(site.number, site.operands.size(), site.pointees.size())});
  }
  return refused;
}

bool SiteChoice::AddEntry(uint32_t function) {
  const uint32_t entry = body_.entry;
  entry_site_ = body_.nodes[entry].address;
  if (rewrite_.MoveWithSources(entry)) {
    AddEvent(entry, When::kOnArrival, function, SiteEdge::kEnter);
    return true;
  }
  // After a first push, the frame is often as it is in the body, where a hop can find an island.
  const uint32_t next = entry + 1;
  if (body_.nodes[entry].first_source != kNoIndex || !PushesRegister(body_.BytesOf(entry)) ||
      !body_.IsOnlyFallenInto(next) || !rewrite_.Move(next)) {
    return false;
  }
  entry_site_ = body_.nodes[next].address;
  AddEvent(next, When::kBefore, function, SiteEdge::kEnter, kSlot);
  return true;
}

bool SiteChoice::AddEntryAndExits(uint32_t function) {
  if (!AddEntry(function)) return false;
  for (uint32_t i = 0; i < body_.nodes.size(); ++i) {
    if (!body_.nodes[i].is_exit) continue;
    if (!rewrite_.Move(i)) return false;
    AddEvent(i, When::kOnLeaving, function,
             body_.nodes[i].flow == Flow::kReturn ? SiteEdge::kReturn : SiteEdge::kTailCall);
  }
  return true;
}

bool SiteChoice::Lend(const Island& island) {
  if (!rewrite_.Lend(island.address)) return false;
  islands_.push_back(island);
  return true;
}

std::vector<ImportUse> SiteChoice::AddImports(const std::vector<ImportUse>& uses,
                                              uint32_t first_import) {
  std::vector<ImportUse> placed;
  std::vector<ImportUse> refused;
  for (const ImportUse& use : uses) (rewrite_.Move(use.node) ? placed : refused).push_back(use);
  for (const ImportUse& use : placed) AddImport(use, first_import + use.import);
  return refused;
}

void SiteChoice::AddImport(const ImportUse& use, uint32_t number) {
  const bool is_call = body_.nodes[use.node].IsCall();
  const uint32_t next = use.node + 1;
  // A jump that cannot be led past the return's site logs a return that the reader ignores.
  const bool timed = is_call && use.returns && body_.Adjoins(next) &&
                     (rewrite_.MoveWithSources(next) || rewrite_.Move(next));
  if (timed) AddEvent(next, When::kOnArrival, number, SiteEdge::kReturn, -kSlot);
  AddEvent(use.node, When::kOnLeaving, number,
           timed || (is_call && !use.returns) ? SiteEdge::kEnter : SiteEdge::kEnterUntimed,
           is_call ? -kSlot : 0);
}

std::vector<Island> SiteChoice::Write(StubImage& image) {
  std::vector<Island> borrowed;
  if (sites_.empty() && islands_.empty()) return borrowed;
  std::ranges::stable_sort(sites_, {},
                           [](const Site& site) { return std::tuple(site.node, site.when); });
  for (const Site& site : sites_) {
    if (site.values != nullptr && site.values->semaphore != 0) {
      image.semaphores.push_back(site.values->semaphore);
    }
  }
  const std::vector<Fate>& fates = rewrite_.fates();
  const std::vector<StubLabels> labels = WriteStub(body_, fates, sites_, image);
  for (uint32_t i = 0; i < fates.size(); ++i) {
    if (fates[i].door != Door::kHop) continue;
    const uint64_t address = body_.nodes[i].address + kHopSize + fates[i].hop;
    image.detours.push_back({body_.nodes[i].address, address});
    (body_.PartAt(address) != nullptr ? islands_ : borrowed).push_back({address, labels[i].door});
  }
  WriteDoors(body_, fates, labels, std::move(islands_), image);
  return borrowed;
}

}  // namespace weft::patch
