// What weft list lines and weft list vars have in common.
#pragma once

#include <functional>
#include <string_view>

#include "cli/list.h"
#include "probe/place_finder.h"

namespace weft {

Result<Place> ParseWholePlace(std::string_view text);

// Sets `found` if the module has the place, and else may say why it has not.
using PlaceVisitor = std::function<Status(PlaceFinder& places, bool& found)>;

// Fails if the place is in none of them.
Status ForEachModule(const ListSubject& subject, const Place& place, const PlaceVisitor& visit);

}  // namespace weft
