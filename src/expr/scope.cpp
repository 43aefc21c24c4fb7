#include "expr/scope.h"

#include <algorithm>

#include "base/text.h"
#include "binary/relocations.h"
#include "debuginfo/name_lookup.h"
#include "expr/cpu.h"
#include "expr/location.h"

namespace weft {
namespace {

using SyntaxKind = Expression::Kind;

Object ConstantObject(const Type& type, Dwarf_Attribute attribute) {
  Dwarf_Block block;
  Dwarf_Word number = 0;
  Piece piece{.kind = Piece::Kind::kBytes};
  if (dwarf_formblock(&attribute, &block) == 0) {
    piece.bytes.assign(block.data, block.data + block.length);
  } else if (const char* text = dwarf_formstring(&attribute);
             text != nullptr && !type.IsAddress()) {
    piece.bytes = std::string(text) + '\0';
  } else if (dwarf_formudata(&attribute, &number) == 0) {
    piece.bytes.assign(reinterpret_cast<const char*>(&number), sizeof number);
    const bool is_negative = dwarf_whatform(&attribute) == DW_FORM_sdata && (number >> 63) != 0;
    piece.bytes.append(sizeof number, is_negative ? '\xff' : '\0');
  }
  return {type, {piece}};
}

// Before the prologue has run, only the caller's part of the stack holds anything.
bool IsInOwnFrame(const Piece& piece, const Term& cfa) {
  const SplitAddress place(piece.term);
  const SplitAddress top(cfa);
  return piece.kind == Piece::Kind::kMemory &&
         (!SameTerm(place.base, top.base) || place.offset < top.offset) &&
         AnyPart(piece.term, [](const TermNode& node) {
           return node.kind == TermNode::Kind::kRegister &&
                  (node.number == kCpu.stack_pointer || node.number == kCpu.frame_pointer);
         });
}

// Empty for a list of locations too.
std::span<const Dwarf_Op> SoleLocation(Dwarf_Die die) {
  Dwarf_Attribute location;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_attr(&die, DW_AT_location, &location) == nullptr || IsLocationList(location) ||
      dwarf_getlocation(&location, &operations, &count) != 0)
    return {};
  return {operations, count};
}

bool HasFixedAddress(Dwarf_Die die) {
  const std::span<const Dwarf_Op> location = SoleLocation(die);
  return location.size() == 1 &&
         (location[0].atom == DW_OP_addr || location[0].atom == DW_OP_addrx ||
          location[0].atom == DW_OP_GNU_addr_index);
}

// Compilers describe such a parameter as a float from the first instruction on.
bool ComesAsDouble(const Type& type, Dwarf_Die function) {
  return type.kind == Type::Kind::kFloat && type.size == sizeof(float) && IsWrittenInC(function) &&
         !FlagOf(function, DW_AT_prototyped);
}

}  // namespace

const std::vector<Variable>& Scope::variables() {
  return variables_ ? *variables_ : variables_.emplace(VariablesAt(frame_.point()));
}

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds an expression's depth.
Result<Object> Scope::Evaluate(const Expression& expression) {
  switch (expression.kind) {
    case SyntaxKind::kName: return Lookup(expression.name);
    case SyntaxKind::kResult: return ResultObject();
    case SyntaxKind::kNumber:
      return Object::OfWord(IntegerType(8, true), Constant(expression.number));
    case SyntaxKind::kRegister:
      if (const auto object = NamedRegister(expression.name)) return *object;
      return Failure("there is no register {}; write one like {}, {}", expression.text,
                     kCpu.example_register, kCpu.other_examples);
    case SyntaxKind::kArgument: {
      const std::optional<Object> object = ArgumentRegister(expression.number);
      if (!object) {
        return Failure("{} is not passed in a register; write $arg1 to $arg{}", expression.text,
                       kCpu.argument_registers);
      }
      if (frame_.IsAtEntry() && moment_ <= Moment::kEntry) return *object;
      return Object::OfWord(object->type, frame_.AtEntry(object->pieces.front().term->number));
    }
    default: break;
  }
  WEFT_ASSIGN(const Object inner, Evaluate(*expression.inner));
  return Access(expression, inner);
}

Result<Object> Scope::Lookup(const std::string& name) {
  // clang calls a lambda's closure so, though the source means the object that it has captured.
  if (const auto captured = name == "this" ? MemberOfThis(name) : std::nullopt) return *captured;
  if (const auto local = std::ranges::find(variables(), name, &Variable::name);
      local != variables().end()) {
    return ObjectOf(*local);
  }
  if (const auto member = MemberOfThis(name)) return *member;
  if (const auto nearer = FindNearerVariable(debug(), frame_.point(), name)) return Outer(*nearer);
  if (const auto global = FindGlobal(debug(), frame_.point(), name)) return Global(*global);
  if (const auto stray = FindStrayVariable(frame_.point(), name)) return ObjectOf(*stray);
  return ExplainUnknown(name);
}

// In a lambda, the object is its closure, which holds what it has captured.
std::optional<Object> Scope::MemberOfThis(const std::string& name) {
  std::vector<std::string> others;
  for (const Variable& variable : variables()) {
    const bool is_by_gcc = variable.name == "__closure";
    if (!is_by_gcc && variable.name != "this") continue;
    const Object self = Dereference(ObjectOf(variable));
    if (auto member = FindMember(self, is_by_gcc ? "__" + name : name, 0, others)) return member;
    const auto captured = FindMember(self, is_by_gcc ? "__this" : "this", 0, others);
    if (!captured) continue;
    const Object owner = captured->type.IsAddress() ? Dereference(*captured) : *captured;
    if (auto member = FindMember(owner, name, 0, others)) return member;
  }
  return std::nullopt;
}

// The frame of the function that a lambda is written in is not to be had.
Object Scope::Outer(Dwarf_Die declaration) {
  const std::vector<Dwarf_Die> ancestors = AncestorsOf(Declaration(declaration));
  if (TagOf(declaration) == DW_TAG_template_value_parameter) return Locate(declaration);
  if (TagOf(declaration) == DW_TAG_enumerator && !ancestors.empty()) {
    const Type underlying = TypeOf(ancestors.back());
    Object value = Locate(declaration);
    value.type = underlying.IsInteger() ? underlying : IntegerType(8, true);
    return value;
  }
  if (std::ranges::count(ancestors, DW_TAG_subprogram, TagOf) == 0 ||
      HasOwn(declaration, DW_AT_declaration)) {
    return Global(DefinitionOf(debug(), frame_.point(), declaration));
  }
  if (HasOwn(declaration, DW_AT_const_value) || HasFixedAddress(declaration))
    return Locate(declaration);
  return Object::Missing(TypeOf(declaration),
                         "belongs to the function around, and is not captured");
}

Status Scope::ExplainUnknown(const std::string& name) {
  const CodePoint& point = frame_.point();
  const auto unknown = [&](const std::string& rest) {
    return absl::NotFoundError(fmt::format("'{}' is unknown{}", name, rest));
  };
  if (!point.has_source()) {
    return unknown(fmt::format(", as {}, or log registers, as in {}",
                               ExplainNoSource(debug(), point), kCpu.example_register));
  }
  std::vector<std::string> names = ListGlobalNames(point);
  std::vector<std::string_view> locals;
  for (const Variable& variable : variables()) {
    names.emplace_back(locals.emplace_back(variable.name));
    if (variable.name == "this") FindMember(Dereference(ObjectOf(variable)), name, 0, names);
  }
  const std::string nearest = SuggestNearest(name, names);
  if (!nearest.empty() || locals.empty()) return unknown(nearest);
  constexpr size_t kMostListed = 8;
  if (locals.size() > kMostListed) {
    locals.resize(kMostListed);
    locals.emplace_back("and more");
  }
  return unknown(fmt::format(" (there are {})", fmt::join(locals, ", ")));
}

Object Scope::Locate(Dwarf_Die die) {
  const Type type = Complete(TypeOf(die), debug());
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, DW_AT_location, &attribute) != nullptr) {
    Object object{type, EvaluateLocation(attribute, type.size, frame_)};
    if (SoleLocation(die).size() > 1 && object.pieces.size() <= 1)
      object.why_missing = "is kept where weft cannot read it";
    return object;
  }
  if (dwarf_attr_integrate(&die, DW_AT_const_value, &attribute) != nullptr) {
    return ConstantObject(type, attribute);
  }
  // A static variable of an inlined function has one place for all copies.
  if (dwarf_attr_integrate(&die, DW_AT_location, &attribute) == nullptr) return {type};
  return {type, EvaluateLocation(attribute, type.size, frame_)};
}

// A program can hold its own copy of a library's variable, which the library then uses too.
Object Scope::Global(Dwarf_Die die) {
  Object object = Locate(die);
  const char* linkage_name = TextOf(die, DW_AT_linkage_name);
  const std::string_view symbol = linkage_name != nullptr ? linkage_name : NameOf(die);
  const bool is_external = FlagOf(die, DW_AT_external);
  const std::optional<uint64_t> slot =
      is_external ? FindVariableSlot(frame_.module().elf(), symbol) : std::nullopt;
  if (slot) return Object::InMemory(object.type, Load(ModuleAddress(*slot), sizeof *slot, true));
  if (!object.pieces.empty()) return object;
  // On AArch64, compilers give a thread-local variable no location.
  if (const auto place =
          is_external ? frame_.module().data().FindThreadLocal(symbol) : std::nullopt) {
    const Term address = ThreadLocalAddress(frame_.module(), *place);
    return address ? Object::InMemory(object.type, address)
                   : Object::Missing(object.type, "is kept where weft cannot read it");
  }
  if (!HasOwn(die, DW_AT_declaration)) return object;
  if (const auto address = frame_.module().data().Find(symbol)) {
    return Object::InMemory(object.type, ModuleAddress(*address),
                            frame_.module().IsAlwaysReadable(*address, object.type.size));
  }
  return Object::Missing(object.type, "is in another module, or optimised out");
}

Object Scope::ObjectOf(const Variable& variable) {
  Dwarf_Die die = variable.die;
  Object object = Locate(die);
  Dwarf_Attribute location;
  const bool has_location = dwarf_attr(&die, DW_AT_location, &location) != nullptr;
  const bool is_fixed = has_location && !IsLocationList(location);
  // clang's callers pass nothing for a parameter that is never used, and gcc's pass it all the
  // same.
  const bool is_passed = has_location || !frame_.point().unit->IsByClang();
  const bool has_holes =
      object.pieces.empty() ||
      std::ranges::count(object.pieces, Piece::Kind::kMissing, &Piece::kind) != 0;
  const bool is_arriving =
      variable.is_parameter && frame_.IsAtEntry() && !frame_.point().is_inlined();
  if (is_arriving && ComesAsDouble(object.type, frame_.point().holder))
    return Object::Missing(object.type, "is not converted yet, as its function has no prototype");
  if (is_arriving && (is_fixed || (is_passed && has_holes && moment_ == Moment::kEntry))) {
    if (std::optional<Object> passed = PassedAtEntry(die)) return *std::move(passed);
    if (is_fixed && frame_.KeepsFramePointer() && HasOtherAbi(ParametersByAbi()))
      return Object::Missing(object.type, "is passed by an ABI that weft does not know");
  }
  const bool is_leaving = moment_ == Moment::kReturn || moment_ == Moment::kTailCall;
  // Its slot is now below the stack pointer, or the register that gave its frame has moved on.
  if (is_fixed && is_leaving && has_holes && object.pieces.size() == 1)
    return Object::Missing(object.type, "is on the stack, which the function has given back");
  if (!is_fixed || !frame_.IsInPrologue()) return object;
  const bool is_early = std::ranges::any_of(object.pieces, [&](const Piece& piece) {
    return piece.kind == Piece::Kind::kMissing || IsInOwnFrame(piece, frame_.Cfa());
  });
  return is_early
             ? Object::Missing(object.type, "has no value before the function's prologue has run")
             : object;
}

}  // namespace weft
