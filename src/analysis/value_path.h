// Finds a value by name among an event's fields, or within one: "order.id", "sizes[2]".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "format/catalog.h"

namespace weft {

class ValuePath {
 public:
  // A name that no kind can have is an error.
  static Result<ValuePath> Create(std::string name, const Catalog& catalog);

  const std::string& name() const { return name_; }
  bool Concerns(KindId kind) const { return places_[Index(kind)].has_value(); }

  // As the bytes of a composite, in which equal integers are equal whatever their types. Valid
  // until the next call.
  std::optional<std::string_view> Find(const Event& event);

  // An error if it was sought in structs or arrays, and was in none.
  Status CheckMembers() const;

 private:
  struct Place {
    const Field* field = nullptr;
    size_t index = 0;
  };

  std::optional<std::string_view> FindWithin(std::string_view bytes, size_t done);
  std::optional<std::string_view> FindMember(std::string_view bytes, size_t start, size_t end);

  std::string name_;
  std::vector<std::optional<Place>> places_;  // by kind
  std::string found_;
  bool ever_found_ = false;
  std::optional<std::vector<std::string>> neighbours_;  // of the first member that was missing
};

}  // namespace weft
