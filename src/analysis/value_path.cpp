#include "analysis/value_path.h"

#include <algorithm>

#include "analysis/call_values.h"
#include "base/text.h"
#include "format/composite.h"

namespace weft {
namespace {

bool HasValuesToGroupBy(const EventKind& kind) {
  return kind.type == kProbeType || kind.type == kMarkerType || kind.type == kSampleType ||
         HoldsCallValues(kind);
}

bool LeadsTo(const Field& field, std::string_view name) {
  if (!name.starts_with(field.name)) return false;
  name.remove_prefix(field.name.size());
  return name.empty() ||
         (field.type == FieldType::kComposite && (name.front() == '.' || name.front() == '['));
}

// Empty if it is malformed.
std::string_view TakeComposite(ByteCursor& in) {
  const std::string_view start = in.rest();
  std::vector<CompositeItem> open;  // with the counts that are still to come
  while (in.ok()) {
    const CompositeItem item = ReadCompositeItem(in);
    if (!item.is_scalar()) open.push_back(item);
    if (open.size() > kDeepestComposite) in.Fail();
    while (!open.empty() && open.back().count == 0) open.pop_back();
    if (open.empty()) break;
    --open.back().count;
    if (open.back().tag == CompositeTag::kRecord) in.String();
  }
  return in.ok() ? start.substr(0, start.size() - in.rest().size()) : "";
}

std::string ScalarBytes(FieldType type, const Value& value) {
  ByteWriter bytes;
  if (const auto* number = std::get_if<int64_t>(&value); number != nullptr && *number >= 0) {
    CompositeWriter(bytes).Scalar(FieldType::kUnsigned, static_cast<uint64_t>(*number));
  } else {
    CompositeWriter(bytes).Scalar(type, value);
  }
  return bytes.bytes();
}

Status NoSuchValue(const std::string& name, const std::vector<std::string>& known) {
  return Failure("the recording has no value named '{}'{}; {}", Printable(name),
                 Printable(SuggestNearest(name, known)),
                 known.empty() ? "record values with --probe, --args or --markers"
                               : "weft script shows those that it has");
}

}  // namespace

Result<ValuePath> ValuePath::Create(std::string name, const Catalog& catalog) {
  ValuePath path;
  std::vector<std::string> known;
  bool found = false;
  for (const EventKind& kind : catalog.kinds) {
    std::optional<Place>& place = path.places_.emplace_back();
    if (!HasValuesToGroupBy(kind)) continue;
    for (size_t i = FirstShownField(kind); i < kind.fields.size(); ++i) {
      const Field& field = kind.fields[i];
      known.push_back(field.name);
      if (!LeadsTo(field, name)) continue;
      if (!place || field.name.size() > place->field->name.size()) place = {&field, i};
      found = true;
    }
  }
  if (!found) return NoSuchValue(name, known);
  path.name_ = std::move(name);
  return path;
}

std::optional<std::string_view> ValuePath::Find(const Event& event) {
  const std::optional<Place>& place = places_[Index(event.kind)];
  if (!place) return std::nullopt;
  const Value& value = event.values[place->index];
  const auto* bytes = std::get_if<std::string_view>(&value);
  if (place->field->type == FieldType::kComposite && bytes != nullptr) {
    return FindWithin(*bytes, place->field->name.size());
  }
  if (place->field->name == name_) ever_found_ = true;
  return found_ = ScalarBytes(place->field->type, value);
}

// `bytes` are the value of the first `done` characters of the name. All within a null is null.
std::optional<std::string_view> ValuePath::FindWithin(std::string_view bytes, size_t done) {
  while (true) {
    ByteCursor in(bytes);
    const CompositeItem item = ReadCompositeItem(in);
    if (done == name_.size()) {
      ever_found_ = true;
      if (!item.is_scalar()) return bytes;
    }
    if (done == name_.size() || item.tag == CompositeTag::kNull) {
      return found_ = ScalarBytes(item.type, item.value);
    }
    const size_t end = std::min(name_.find_first_of(".[", done + 1), name_.size());
    const std::optional<std::string_view> member = FindMember(bytes, done, end);
    if (!member) return std::nullopt;
    bytes = *member;
    done = end;
  }
}

// The one that the name has from `start` to `end`.
std::optional<std::string_view> ValuePath::FindMember(std::string_view bytes, size_t start,
                                                      size_t end) {
  const std::string_view wanted = std::string_view(name_).substr(start, end - start);
  ByteCursor in(bytes);
  const CompositeItem item = ReadCompositeItem(in);
  std::vector<std::string> others;
  for (size_t i = 0; i < item.count && in.ok(); ++i) {
    const std::string step = item.tag == CompositeTag::kRecord ? fmt::format(".{}", in.String())
                                                               : fmt::format("[{}]", i);
    const std::string_view member = TakeComposite(in);
    if (step == wanted) return member;
    if (!neighbours_) others.push_back(name_.substr(0, start) + step);
  }
  if (item.is_scalar()) others.push_back(name_.substr(0, start));
  if (!neighbours_) neighbours_ = std::move(others);
  return std::nullopt;
}

Status ValuePath::CheckMembers() const {
  return ever_found_ || !neighbours_ ? Ok() : NoSuchValue(name_, *neighbours_);
}

}  // namespace weft
