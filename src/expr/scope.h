// What the names in an expression stand for at one point in the code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "debuginfo/variables.h"
#include "expr/frame.h"
#include "expr/object.h"
#include "expr/syntax.h"

namespace weft {

// When a site runs, as far as values care.
enum class Moment : uint8_t {
  kBefore,  // its instruction
  kEntry,   // of the function that holds it
  kReturn,
  kTailCall,
};

class Scope {
 public:
  Scope(ProbedModule& module, CodePoint point, Moment moment)
      : frame_(module, std::move(point)), moment_(moment) {}

  Moment moment() const { return moment_; }
  DebugInfo& debug() { return frame_.module().debug(); }
  const std::vector<Variable>& variables();

  // Fails with a cause, and a remedy after a semicolon. It is NotFound if a name means nothing
  // here, as it may elsewhere. A value that is known but not to be had is no failure.
  Result<Object> Evaluate(const Expression& expression);

  Object ObjectOf(const Variable& variable);

 private:
  Result<Object> Lookup(const std::string& name);
  std::optional<Object> MemberOfThis(const std::string& name);
  Object Outer(Dwarf_Die declaration);
  Status ExplainUnknown(const std::string& name);
  Object Locate(Dwarf_Die die);
  Object Global(Dwarf_Die die);

  // In scope_calls.cpp.
  using PlacedParameters = std::vector<std::pair<Dwarf_Die, Object>>;
  PlacedParameters ParametersByAbi();
  bool HasOtherAbi(const PlacedParameters& placed);
  std::optional<Object> PassedAtEntry(Dwarf_Die parameter);
  Result<Object> ResultObject();
  bool MayHaveOwnConvention();

  // In scope_access.cpp.
  Result<Object> Access(const Expression& expression, const Object& written);
  Object Dereference(const Object& pointer);
  Object WithoutReference(const Object& object);
  Result<Object> Element(const Expression& expression, const Object& whole);
  Result<Object> MemberOf(const Expression& expression, Object whole);
  std::optional<Object> FindMember(const Object& record, std::string_view name, int depth,
                                   std::vector<std::string>& others);

  CodeFrame frame_;
  Moment moment_;
  std::optional<std::vector<Variable>> variables_;
};

// A member of a record, whose own place may be unknown.
Object PartOf(const Object& record, const Member& member);

// What a pointer or a reference points at, in memory that may be wild.
Object TargetOf(const Object& pointer);

}  // namespace weft
