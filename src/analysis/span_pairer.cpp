#include "analysis/span_pairer.h"

#include <algorithm>
#include <bit>

#include "base/pattern.h"

namespace weft {
namespace {

std::optional<size_t> FindIdField(const EventKind& kind) {
  const auto found = std::ranges::find(kind.fields, "id", &Field::name);
  if (found == kind.fields.end()) return std::nullopt;
  return found - kind.fields.begin();
}

// The names of the spans whose ends may go unseen from here on.
std::vector<bool> InterruptedBy(const EventKind& kind, const Event& control,
                                const std::vector<std::string_view>& names) {
  std::vector<bool> interrupted(names.size(), kind.name == "stop");
  for (size_t i = 0; kind.name == "disable" && i < kind.fields.size(); ++i) {
    const auto* text = std::get_if<std::string_view>(&control.values[i]);
    if (kind.fields[i].name != "markers" || text == nullptr) continue;
    const Result<Pattern> pattern = Pattern::Parse(*text);
    for (size_t name = 0; pattern.ok() && name < names.size(); ++name) {
      if (pattern->FitOf({.name = names[name]}) != Pattern::Fit::kNone) interrupted[name] = true;
    }
  }
  return interrupted;
}

}  // namespace

SpanPairer::SpanPairer(const Catalog& catalog, Reopen reopen)
    : catalog_(catalog), reopen_(std::move(reopen)) {
  absl::flat_hash_map<std::string_view, uint32_t> numbers;
  std::vector<bool> always_has_id;
  for (const EventKind& schema : catalog.kinds) {
    Kind& kind = kinds_.emplace_back();
    if (schema.type == kControlType) kind.part = Part::kControl;
    const MarkerRole role = schema.type == kMarkerType ? RoleOf(schema) : MarkerRole::kInstant;
    if (role != MarkerRole::kBegin && role != MarkerRole::kEnd) continue;
    const auto [number, added] = numbers.try_emplace(schema.name, names_.size());
    if (added) {
      names_.emplace_back(schema.name);
      always_has_id.push_back(true);
    }
    kind = {role == MarkerRole::kBegin ? Part::kBegin : Part::kEnd, number->second,
            FindIdField(schema)};
    if (!kind.id_field) always_has_id[kind.name] = false;
  }
  in_process_list_.resize(names_.size());
  for (Kind& kind : kinds_) {
    if (kind.id_field && !always_has_id[kind.name]) kind.id_field.reset();
  }
}

uint64_t SpanPairer::IdOf(const Event& event) const {
  const std::optional<size_t> field = kinds_[Index(event.kind)].id_field;
  if (!field) return 0;
  const Value& value = event.values[*field];
  if (const auto* number = std::get_if<uint64_t>(&value)) return *number;
  if (const auto* number = std::get_if<int64_t>(&value)) return static_cast<uint64_t>(*number);
  if (const auto* real = std::get_if<double>(&value)) return std::bit_cast<uint64_t>(*real);
  const auto* text = std::get_if<std::string_view>(&value);
  return text != nullptr ? std::hash<std::string_view>()(*text) : 0;
}

SpanPairer::Key SpanPairer::KeyOf(Chain chain, KindId kind, TaskId task, uint64_t id) const {
  const uint64_t owner = chain == kOfThread ? Index(task) : Index(catalog_.tasks[task].process);
  return {(owner << 32) | kinds_[Index(kind)].name, id};
}

void SpanPairer::Begin(const Event& event, bool wanted) {
  if (free_slots_.empty() && slots_.size() > kMostOpen) Remove(all_.oldest);
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  slots_[slot] = {event.time_ns, IdOf(event), event.kind, event.task, wanted};
  Enlist(kOfThread, slot);
  if (in_process_list_[kinds_[Index(event.kind)].name]) Enlist(kOfProcess, slot);
  Append(kOfAll, all_, slot);
}

std::optional<Span> SpanPairer::End(const Event& event) {
  const uint32_t slot = FindBegin(event);
  if (slot == 0) return std::nullopt;
  const Open& open = slots_[slot];
  const Span span{event.time_ns - std::min(event.time_ns, open.time_ns), open.task,
                  open.task != event.task, open.wanted};
  Remove(slot);
  return span;
}

// With no id, a thread that begins such spans itself must not take another's. Its own begin may
// merely have come before the attach.
uint32_t SpanPairer::FindBegin(const Event& end) {
  const uint64_t id = IdOf(end);
  const Key own_key = KeyOf(kOfThread, end.kind, end.task, id);
  if (const auto own = lists_[kOfThread].find(own_key); own != lists_[kOfThread].end()) {
    return own->second.newest;
  }
  const Kind& kind = kinds_[Index(end.kind)];
  if (all_.oldest == 0 || (!kind.id_field && BeginsLater(own_key))) return 0;
  if (!in_process_list_[kind.name]) IndexByProcess(kind.name);
  const auto shared = lists_[kOfProcess].find(KeyOf(kOfProcess, end.kind, end.task, id));
  return shared != lists_[kOfProcess].end() ? shared->second.oldest : 0;
}

// Reads ahead only as far as it must, and notes every thread that begins a span on the way.
bool SpanPairer::BeginsLater(const Key& of_thread) {
  if (reopen_) ahead_ = std::exchange(reopen_, {})();
  while (const Event* event = ahead_ ? ahead_->Next() : nullptr) {
    if (Index(event->kind) >= kinds_.size()) continue;  // the file has grown
    const Kind& kind = kinds_[Index(event->kind)];
    if (kind.part != Part::kBegin || kind.id_field) continue;
    const Key key = KeyOf(kOfThread, event->kind, event->task, 0);
    lists_[kOfThread].try_emplace(key);
    if (key == of_thread) return true;
  }
  ahead_.reset();
  return false;
}

void SpanPairer::IndexByProcess(uint32_t name) {
  in_process_list_[name] = true;
  for (uint32_t slot = all_.oldest; slot != 0; slot = slots_[slot].links[kOfAll].newer) {
    if (kinds_[Index(slots_[slot].kind)].name == name) Enlist(kOfProcess, slot);
  }
}

void SpanPairer::ForgetInterrupted(const Event& control) {
  if (all_.oldest == 0) return;
  const std::vector<bool> names = InterruptedBy(catalog_.kinds[control.kind], control, names_);
  if (std::ranges::count(names, true) == 0) return;
  for (uint32_t next = all_.oldest; next != 0;) {
    const uint32_t slot = std::exchange(next, slots_[next].links[kOfAll].newer);
    if (names[kinds_[Index(slots_[slot].kind)].name]) Remove(slot);
  }
}

void SpanPairer::Append(Chain chain, List& list, uint32_t slot) {
  slots_[slot].links[chain].older = list.newest;
  (list.newest != 0 ? slots_[list.newest].links[chain].newer : list.oldest) = slot;
  list.newest = slot;
}

void SpanPairer::Unlink(Chain chain, List& list, uint32_t slot) {
  const auto [older, newer] = slots_[slot].links[chain];
  (older != 0 ? slots_[older].links[chain].newer : list.oldest) = newer;
  (newer != 0 ? slots_[newer].links[chain].older : list.newest) = older;
}

void SpanPairer::Enlist(Chain chain, uint32_t slot) {
  const Open& open = slots_[slot];
  Append(chain, lists_[chain][KeyOf(chain, open.kind, open.task, open.id)], slot);
}

void SpanPairer::Delist(Chain chain, uint32_t slot) {
  const Open& open = slots_[slot];
  const auto list = lists_[chain].find(KeyOf(chain, open.kind, open.task, open.id));
  Unlink(chain, list->second, slot);
  if (list->second.oldest == 0 && kinds_[Index(open.kind)].id_field) lists_[chain].erase(list);
}

void SpanPairer::Remove(uint32_t slot) {
  Delist(kOfThread, slot);
  if (in_process_list_[kinds_[Index(slots_[slot].kind)].name]) Delist(kOfProcess, slot);
  Unlink(kOfAll, all_, slot);
  free_slots_.push_back(slot);
}

}  // namespace weft
