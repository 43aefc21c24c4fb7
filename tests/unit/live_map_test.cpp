#include "process/live_map.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace weft {
namespace {

// The second has no file to put the query to, and so does what an old kernel makes it do.
TEST(LiveMap, AgreesWithTheWholeMapByQueryAndWithout) {
  LiveMap by_query(getpid());
  LiveMap by_reading(-1);
  by_reading.ReadThrough(getpid());
  const MemoryMap whole = MemoryMap::Of(getpid());
  const auto essence = [](const MappedRange& range) {
    return std::tuple(range.start, range.end, range.file_offset, range.inode, range.is_code);
  };
  for (LiveMap* map : {&by_query, &by_reading}) {
    size_t compared = 0;
    for (const MappedRange& range : whole.ranges()) {
      if (range.inode == 0) continue;  // the heap moves
      EXPECT_EQ(essence(map->Find(range.end - 1).value()), essence(range));
      ++compared;
    }
    EXPECT_GT(compared, 10);
    EXPECT_FALSE(map->Find(0));
  }
}

}  // namespace
}  // namespace weft
