#include "base/cpp_names.h"

namespace weft {
namespace {

constexpr size_t kNone = std::string_view::npos;

// +1 or -1 for a bracket around template arguments, as opposed to part of an operator.
int AngleBracket(std::string_view name, size_t at) {
  if (name[at] != '<' && name[at] != '>') return 0;
  const std::string_view before = name.substr(0, at);
  for (const std::string_view start : {"operator", "operator<", "operator>", "operator<=", "-"}) {
    if (before.ends_with(start)) return 0;
  }
  return name[at] == '<' ? 1 : -1;
}

}  // namespace

std::string_view WithoutParameters(std::string_view demangled) {
  const size_t close = demangled.rfind(')');
  if (close == kNone || demangled.find_first_of(":<>{}", close) != kNone) return demangled;
  int depth = 0;
  for (size_t i = close; i > 0; --i) {
    if (demangled[i] == ')') ++depth;
    if (demangled[i] != '(' || --depth != 0) continue;
    // In "operator()" and Go's "pkg.(*T).f" the parentheses are part of the name.
    const std::string_view bare = demangled.substr(0, i);
    return bare.ends_with("operator") || bare.ends_with('.') ? demangled : bare;
  }
  return demangled;
}

std::string_view WithoutReturnType(std::string_view without_parameters) {
  const std::string_view name = without_parameters;
  if (!name.ends_with('>')) return name;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    // An operator's own name can hold spaces.
    if (depth == 0 && name.substr(i).starts_with("operator")) break;
    depth += AngleBracket(name, i);
    if (name[i] == '(' || name[i] == '{') ++depth;
    if (name[i] == ')' || name[i] == '}') --depth;
    if (name[i] == ' ' && depth == 0) start = i + 1;
  }
  return name.substr(start);
}

std::string_view WithoutSuffixes(std::string_view without_parameters) {
  std::string_view name = without_parameters;
  int depth = 0;
  for (size_t i = name.size(); i-- > 1 && name.ends_with('>');) {
    depth += AngleBracket(name, i);
    if (depth != 0) continue;
    if (name[i] == '<') name = name.substr(0, i);
    break;
  }
  const size_t tag = name.rfind("[abi:");
  return tag != kNone && name.find(']', tag) == name.size() - 1 ? name.substr(0, tag) : name;
}

std::string CollapseTemplates(std::string_view name, int depth, std::string_view mark) {
  std::string collapsed;
  int open = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    const int bracket = AngleBracket(name, i);
    if (bracket < 0 && open > 0) --open;
    if (open < depth) collapsed += name[i];
    if (bracket > 0 && ++open == depth) collapsed += mark;
  }
  return collapsed;
}

}  // namespace weft
