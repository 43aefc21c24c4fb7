#include "output/field_names.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

namespace weft {

std::vector<std::string> DistinctNames(std::vector<std::string> names) {
  absl::flat_hash_map<std::string, size_t> last_suffix;  // 0 until the name itself is used
  for (const std::string& name : names) last_suffix[name] = 0;
  for (std::string& name : names) {
    const std::string stem = name;
    size_t suffix = last_suffix[stem] + 1;
    if (suffix > 1) {
      while (!last_suffix.try_emplace(fmt::format("{}_{}", stem, suffix), 1).second) ++suffix;
      name = fmt::format("{}_{}", stem, suffix);
    }
    last_suffix[stem] = suffix;
  }
  return names;
}

}  // namespace weft
