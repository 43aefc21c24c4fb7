#include "cli/list_place.h"

#include "base/text.h"
#include "probe/kernel_probes.h"

namespace weft {
namespace {

Result<std::vector<std::shared_ptr<const Binary>>> BinariesFor(const ListSubject& subject,
                                                               const Place& place) {
  if (!place.IsInKernel()) return OpenListedBinaries(subject);
  WEFT_ASSIGN(const auto image, FindKernelImage(subject.binary, subject.debug_directories));
  if (image) return std::vector{image};
  return Failure(
      "the kernel's debug information is not here; install its debug package, or name its image "
      "with -x");
}

}  // namespace

Status ForEachModule(const ListSubject& subject, const Place& place, const PlaceVisitor& visit) {
  WEFT_ASSIGN(const auto binaries, BinariesFor(subject, place));
  bool found = false;
  Status near_miss;
  for (const std::shared_ptr<const Binary>& binary : binaries) {
    const std::unique_ptr<ProbedModule> module = ProbedModule::Open(binary);
    if (!module)
      return Failure("{} is not an ELF file; name a compiled program or library", binary->path);
    if (!place.IsInKernel() && !place.pattern.InLibrary(binary->path)) continue;
    std::optional<Result<std::unique_ptr<Planner>>> planner;
    const auto exits = [&](uint64_t entry) -> Result<std::vector<FunctionExit>> {
      if (place.IsInKernel()) return KernelExits(entry);
      if (!planner) planner = Planner::Open(binary);
      if (!planner->ok()) return Failure("{}", CauseAndRemedy(Message(planner->status())).first);
      return (**planner)->ExitsOf(entry);
    };
    PlaceFinder places(*module, binary == binaries.front(), exits, false);
    near_miss.Update(visit(places, found));
  }
  if (found) return Ok();
  return near_miss.ok() ? ExplainNoPlace(place, binaries) : near_miss;
}

Result<Place> ParseWholePlace(std::string_view text) {
  WEFT_ASSIGN(Place place, Place::Parse(text));
  if (Trim(text).empty()) return place;
  return Misuse("'{}' follows the place; leave it out", Trim(text));
}

}  // namespace weft
