#include "analysis/value_sums.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/call_values.h"
#include "format/composite.h"

namespace weft {
namespace {

ValueGroup EmptyGroupOf(const EventKind& kind) {
  if (HoldsCallValues(kind)) {
    return {.type = ValueGroup::kCallType, .name = kind.name, .module_path = ModuleOf(kind)};
  }
  const std::string_view role = kMarkerRoleNames[static_cast<size_t>(RoleOf(kind))];
  return {.type = kind.type, .role = kind.type == kMarkerType ? role : "", .name = kind.name};
}

// False if it is neither a finite number nor null. Pointers and booleans are no numbers.
bool AddToHistogram(std::string_view value, ValueGroup& group) {
  ByteCursor in(value);
  const CompositeItem item = ReadCompositeItem(in);
  const auto* real = std::get_if<double>(&item.value);
  if (item.tag == CompositeTag::kNull) {
    ++group.nulls;
  } else if (real != nullptr && std::isfinite(*real)) {
    group.numbers.Add(*real, false);
  } else if (item.is_scalar() && item.type == FieldType::kSigned) {
    group.numbers.Add(std::get<int64_t>(item.value), true);
  } else if (item.is_scalar() && item.type == FieldType::kUnsigned) {
    group.numbers.Add(std::get<uint64_t>(item.value), true);
  } else {
    return false;
  }
  return true;
}

uint64_t RankOf(const ValueRow& row, Column order) {
  switch (order) {
    case Column::kTotal: return row.total_ns;
    case Column::kP50: return row.durations.Percentile(50);
    case Column::kP99: return row.durations.Percentile(99);
    case Column::kMax: return row.durations.max_ns();
    default: return row.count;
  }
}

// Equals stay in the order of their first appearance.
void SortValueRows(std::deque<ValueRow>& rows, Column order) {
  std::vector<std::tuple<uint64_t, uint64_t, size_t>> ranks;
  ranks.reserve(rows.size());
  for (const ValueRow& row : rows)
    ranks.emplace_back(~RankOf(row, order), ~row.count, ranks.size());
  std::ranges::sort(ranks);
  std::deque<ValueRow> sorted;
  for (const auto& rank : ranks) sorted.push_back(std::move(rows[std::get<2>(rank)]));
  rows = std::move(sorted);
}

}  // namespace

ValueSums::ValueSums(const Catalog& catalog, ValuePath path, ValueView view)
    : path_(std::move(path)), view_(view), group_of_kind_(catalog.kinds.size()) {
  std::map<std::array<std::string_view, 4>, uint32_t> places;
  for (uint32_t id = 0; id < catalog.kinds.size(); ++id) {
    if (!path_.Concerns(KindId{id})) continue;
    ValueGroup group = EmptyGroupOf(catalog.kinds[KindId{id}]);
    if (group.type == ValueGroup::kCallType) needs_calls_ = true;
    const auto [place, added] =
        places.try_emplace({group.type, group.role, group.name, group.module_path}, groups_.size());
    group_of_kind_[id] = place->second;
    if (added) groups_.push_back(std::move(group));
  }
}

ValueRow* ValueSums::Count(const Event& event) {
  const std::optional<std::string_view> value = path_.Find(event);
  if (!value) return nullptr;
  const uint32_t group = group_of_kind_[Index(event.kind)];
  ++groups_[group].count;
  if (view_ == ValueView::kHistogram && AddToHistogram(*value, groups_[group])) return nullptr;
  ValueRow& row = RowOf(group, *value);
  ++row.count;
  return &row;
}

ValueRow& ValueSums::RowOf(uint32_t group, std::string_view value) {
  if (const auto found = rows_.find(std::pair(group, value)); found != rows_.end()) {
    return *found->second;
  }
  std::deque<ValueRow>& rows = groups_[group].rows;
  if (rows.size() == kMostRowsInGroup || rows_.size() == kMostRows ||
      value_bytes_ > kMostValueBytes) {
    return groups_[group].other;
  }
  ValueRow& row = rows.emplace_back(ValueRow{.value = std::string(value)});
  value_bytes_ += value.size();
  rows_[{group, row.value}] = &row;
  return row;
}

void ValueSums::Add(const ThreadStep& at) {
  const CallStep& step = at.step;
  if (step.kind != StepKind::kExit) {
    ValueRow* row = at.values != nullptr ? Count(*at.values) : nullptr;
    if (step.opens() && row != nullptr && open_calls_.size() < kMostOpenCalls) {
      open_calls_[{at.task, step.call}] = row;
    }
    return;
  }
  ValueRow* row = nullptr;
  if (const auto open = open_calls_.extract({at.task, step.call})) {
    row = open.mapped();
  } else if (at.values != nullptr) {
    row = Count(*at.values);
  }
  if (row == nullptr || step.joined) return;
  ++row->timed;
  row->total_ns += step.duration_ns;
  row->durations.Add(step.duration_ns);
}

Result<ValueReport> ValueSums::Finish(Column order) && {
  WEFT_TRY(path_.CheckMembers());
  std::erase_if(groups_, [](const ValueGroup& group) { return group.count == 0; });
  std::ranges::stable_sort(groups_, std::greater(), &ValueGroup::count);
  for (ValueGroup& group : groups_) SortValueRows(group.rows, order);
  return ValueReport{view_, path_.name(), std::move(groups_)};
}

}  // namespace weft
