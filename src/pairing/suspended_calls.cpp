#include "pairing/suspended_calls.h"

namespace weft {

void SuspendedCalls::Add(SuspendedChain chain) {
  const auto added = chains_.insert(chains_.end(), std::move(chain));
  for (size_t i = 0; i < added->links.size(); ++i) places_[added->links[i].place] = {added, i};
}

std::optional<SuspendedCalls::Position> SuspendedCalls::At(StackPlace place) const {
  const auto found = places_.find(place);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<SuspendedCalls::Position> SuspendedCalls::CoroutineAbove(StackPlace place) const {
  // Between them lie calls that exceptions left. A frame has room for only so many.
  constexpr size_t kMostPassed = 64;
  if (places_.empty()) return std::nullopt;
  auto above = NextPlaceAbove(places_, place);
  for (size_t left = std::min(places_.size(), kMostPassed); left > 0; --left) {
    if (above->second.chain->own_stack) return above->second;
    if (++above == places_.end()) above = places_.begin();
  }
  return std::nullopt;
}

SuspendedChain SuspendedCalls::TakeFrom(Position position) {
  std::vector<SuspendedChain::Link> links = std::exchange(position.chain->links, {});
  SuspendedChain taken = *position.chain;
  taken.links.assign(links.begin() + position.link, links.end());
  for (const SuspendedChain::Link& link : taken.links) places_.erase(link.place);
  if (position.link == 0) {
    chains_.erase(position.chain);
    return taken;
  }
  links.resize(position.link);
  if (links.size() < links.capacity() / 4) links.shrink_to_fit();
  position.chain->links = std::move(links);
  return taken;
}

void SuspendedCalls::ForgetThePast() {
  for (SuspendedChain& chain : chains_) {
    for (SuspendedChain::Link& link : chain.links) {
      link.call.start_ns = chain.since_ns;
      link.seen = false;
    }
  }
}

}  // namespace weft
