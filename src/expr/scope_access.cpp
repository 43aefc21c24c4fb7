// The part of Scope that goes from an object to its members, elements and targets.
#include <algorithm>

#include "base/text.h"
#include "debuginfo/name_lookup.h"
#include "expr/scope.h"

// NOLINTBEGIN(misc-no-recursion): expressions and base classes nest, each to a bounded depth.
namespace weft {
namespace {

using SyntaxKind = Expression::Kind;

constexpr int kDeepestBase = 32;

Status NotA(const Expression& expression, std::string_view what) {
  return Failure("'{}' is not {}; weft list vars shows the types", expression.inner->text, what);
}

}  // namespace

Object PartOf(const Object& record, const Member& member) {
  if (!member.bit_offset) return Object::Missing(TypeOf(member.die), "is in a virtual base class");
  return record.Part(TypeOf(member.die), *member.bit_offset, member.bit_size);
}

Object TargetOf(const Object& pointer) {
  Object target = Object::InMemory(*pointer.type.element, pointer.Integer());
  target.why_missing = pointer.why_missing;
  return target;
}

Object Scope::Dereference(const Object& pointer) {
  if (!pointer.type.IsAddress()) return {};
  Object target = TargetOf(pointer);
  target.type = Complete(target.type, debug());
  const auto sole = pointer.SolePiece();
  if (!sole || sole->first->kind != Piece::Kind::kImplicit || sole->first->target_offset < 0)
    return target;
  return Locate(sole->first->target).Part(target.type, 8 * sole->first->target_offset);
}

Object Scope::WithoutReference(const Object& object) {
  return object.type.kind == Type::Kind::kReference ? Dereference(object) : object;
}

Result<Object> Scope::Access(const Expression& expression, const Object& written) {
  const Object inner = WithoutReference(written);
  switch (expression.kind) {
    case SyntaxKind::kMember: return MemberOf(expression, inner);
    case SyntaxKind::kIndex: return Element(expression, inner);
    case SyntaxKind::kAddress:
      if (const Term address = inner.Address())
        return Object::OfWord(PointerTo(inner.type), address);
      return Object::Missing(PointerTo(inner.type), "is not in memory");
    case SyntaxKind::kDereference:
      if (inner.type.kind == Type::Kind::kArray) return inner.Part(*inner.type.element, 0);
      if (inner.type.IsAddress() && inner.type.element->kind != Type::Kind::kVoid)
        return Dereference(inner);
      break;
    default: break;
  }
  const bool holds_address =
      inner.type.IsAddress() || (inner.type.IsInteger() && inner.type.size == 8);
  if (!holds_address) return NotA(expression, "a pointer");
  return Object::InMemory(IntegerType(8, true), Plus(inner.Integer(), expression.number));
}

Result<Object> Scope::Element(const Expression& expression, const Object& whole) {
  const bool is_array = whole.type.kind == Type::Kind::kArray;
  if (!is_array && !whole.type.IsAddress()) return NotA(expression, "an array or a pointer");
  const Type element = Complete(*whole.type.element, debug());
  if (element.size == 0 && element.kind == Type::Kind::kArray) {
    return Object::Missing(element, "has a length that only the program knows");
  }
  if (element.size == 0) return NotA(expression, "of elements whose size is known");
  WEFT_ASSIGN(Object index, Evaluate(*expression.index));
  index = WithoutReference(index);
  if (!index.type.IsInteger()) {
    return Failure("'{}' is not an integer; index with a number or an integer variable",
                   expression.index->text);
  }
  const std::optional<uint64_t> fixed = ConstantOf(index.Integer());
  if (is_array && fixed && *fixed < whole.type.count.value_or(0)) {
    return whole.Part(element, 8 * *fixed * element.size);
  }
  // An array of one is how old code spells one that goes on past its struct.
  if (is_array && expression.index->kind == SyntaxKind::kNumber && whole.type.count > 1) {
    return Failure("'{}' is outside an array of {}; write an index from 0 to {}", expression.text,
                   *whole.type.count, *whole.type.count - 1);
  }
  if (!is_array && fixed == 0) return Dereference(whole);
  return Object::InMemory(element,
                          Combine(Arithmetic::kAdd, is_array ? whole.Address() : whole.Integer(),
                                  Combine(Arithmetic::kMultiply, index.Integer(), element.size)));
}

Result<Object> Scope::MemberOf(const Expression& expression, Object whole) {
  if (whole.type.IsAddress()) whole = Dereference(whole);
  if (whole.type.kind == Type::Kind::kArray) whole = whole.Part(*whole.type.element, 0);
  if (whole.type.kind != Type::Kind::kRecord)
    return NotA(expression, "a struct or a pointer to one");
  std::vector<std::string> others;
  if (const std::optional<Object> member = FindMember(whole, expression.name, 0, others))
    return *member;
  const bool is_opaque = HasOwn(Complete(whole.type, debug()).die, DW_AT_declaration);
  return absl::NotFoundError(fmt::format("'{}' has no member '{}'{}", expression.inner->text,
                                         expression.name,
                                         is_opaque ? " that the debug information describes"
                                                   : SuggestNearest(expression.name, others)));
}

// A class's own members hide those of its bases.
std::optional<Object> Scope::FindMember(const Object& record, std::string_view name, int depth,
                                        std::vector<std::string>& others) {
  if (record.type.kind != Type::Kind::kRecord || depth > kDeepestBase) return std::nullopt;
  const Type type = Complete(record.type, debug());
  const std::vector<Member> members = MembersOf(type);
  if (std::ranges::count(members, name, &Member::name) > 1)
    return Object::Missing({}, "is a captured pack, whose members have one name");
  for (const Member& member : members) {
    if (member.name == name) return PartOf(record, member);
    if (!member.name.empty()) others.emplace_back(member.name);
  }
  if (const auto shared = FindOwnStatic(type, name)) return Outer(*shared);
  for (const Member& member : members) {
    if (!member.name.empty()) continue;
    if (auto found = FindMember(PartOf(record, member), name, depth + 1, others)) return found;
  }
  return std::nullopt;
}

}  // namespace weft
// NOLINTEND(misc-no-recursion)
