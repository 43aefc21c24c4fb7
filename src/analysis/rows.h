// A profile as a flat table.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/call_tree.h"
#include "analysis/labels.h"
#include "analysis/profile.h"

namespace weft {

enum class Grouping : uint8_t { kFunction, kModule, kLine, kThread, kProcess, kCpu };

// Takes perf's sort keys as well.
Result<Grouping> ParseGrouping(std::string_view name);
std::string_view GroupingName(Grouping grouping);

struct Row {
  Label label;
  std::optional<int> pid;
  std::optional<int> tid;
  std::optional<uint32_t> cpu;
  Cost self;
  Cost total;  // with callees; a stack counts once, however often it holds the label
};

// Heaviest first.
std::vector<Row> RowsOf(const CallTree& tree, const Labels& labels);
std::vector<Row> RowsBy(Grouping grouping, const Catalog& catalog, const Profile& profile,
                        bool with_inlined);

}  // namespace weft
