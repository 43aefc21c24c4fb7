#include "probe/probe_options.h"

#include <algorithm>

#include "base/text.h"

namespace weft {
namespace {

constexpr std::string_view kPlaceForms =
    "write FUNC, FUNC:LINE, FILE:LINE, FUNC+OFFSET or FUNC%return, with @LIB after it if need be";

// Up to the first space that is not within a C++ name's brackets.
std::string_view TakeName(std::string_view& text) {
  text = Trim(text);
  int depth = 0;
  size_t end = 0;
  for (; end < text.size() &&
         (depth > 0 || std::isspace(static_cast<unsigned char>(text[end])) == 0 ||
          text.substr(0, end).ends_with("::operator") || text.substr(0, end) == "operator");
       ++end) {
    const bool is_operator =
        text.substr(0, text.substr(0, end).find_last_not_of("<>-=") + 1).ends_with("operator");
    if (text[end] == '(' || (text[end] == '<' && !is_operator)) ++depth;
    if (text[end] == ')' || (text[end] == '>' && !is_operator)) --depth;
  }
  const std::string_view name = text.substr(0, end);
  text.remove_prefix(end);
  return name;
}

// False if the name has none.
bool TakeSuffix(std::string_view& name, Place& place) {
  if (name.ends_with("%return")) {
    name.remove_suffix(std::string_view("%return").size());
    place.kind = Place::Kind::kReturn;
    return true;
  }
  const size_t mark = name.find_last_of(":+");
  const std::string_view digits = mark == std::string_view::npos ? "" : name.substr(mark + 1);
  const std::optional<uint64_t> number =
      digits.find_first_of("0123456789") == 0 ? ParseConstant(digits) : std::nullopt;
  if (!number || (name[mark] == ':' && *number > INT32_MAX)) return false;
  place.kind = name[mark] == '+' ? Place::Kind::kOffset : Place::Kind::kFunctionLine;
  place.number = *number;
  name = name.substr(0, mark);
  return true;
}

Status AddProbe(std::string_view text, ProbeOptions& options) {
  ProbeSpec probe;
  WEFT_ASSIGN(probe.place, Place::Parse(text));
  WEFT_ASSIGN(probe.values, ParseValues(text));
  const auto uses_result = [](const ValueSpec& value) {
    return value.expression.Uses(Expression::Kind::kResult);
  };
  if (probe.place.kind != Place::Kind::kReturn &&
      (std::ranges::any_of(probe.values.values, uses_result) ||
       (probe.values.condition && uses_result(probe.values.condition->value)))) {
    return Misuse("$retval exists only as a function returns; probe FUNC%return");
  }
  (probe.place.IsInKernel() ? options.kernel_probes : options.probes).push_back(std::move(probe));
  return Ok();
}

Status AddArgs(std::string_view text, ProbeOptions& options) {
  ArgsSpec args;
  WEFT_ASSIGN(args.pattern, Pattern::Parse(TakeName(text)));
  WEFT_ASSIGN(args.values, ParseValues(text));
  if (args.values.condition)
    return Misuse("calls are traced whatever their values; use --probe for a condition");
  if (args.pattern.text().ends_with("@kernel")) {
    return Misuse("the kernel's calls are not traced; write --probe '{} $params'",
                  args.pattern.text());
  }
  options.args.push_back(std::move(args));
  return Ok();
}

}  // namespace

bool NamesFile(std::string_view name) {
  if (name.size() > 1 && name.front() == '/' && name.back() == '/') return false;
  if (name.find_first_of("(<") != std::string_view::npos) return false;
  const size_t dot = name.rfind('.');
  return name.find('/') != std::string_view::npos ||
         (dot != std::string_view::npos && !ParseInteger<int>(name.substr(dot + 1)) &&
          !name.ends_with(".cold"));
}

Result<Place> Place::Parse(std::string_view& text) {
  Place place{.text = std::string(TakeName(text))};
  std::string_view name = place.text;
  const bool had_suffix = TakeSuffix(name, place);
  const bool is_regex = name.size() > 1 && name.front() == '/' && name.back() == '/';
  const size_t at = is_regex ? name.size() : std::min(name.rfind('@'), name.size());
  const std::string_view library = name.substr(at);
  name = name.substr(0, at);
  if (!had_suffix) TakeSuffix(name, place);
  if (name.empty() || name.ends_with(':') || library == "@" ||
      (name.find('%') != std::string_view::npos &&
       name.find("operator") == std::string_view::npos)) {
    return Misuse("cannot read the place '{}'; {}", place.text, kPlaceForms);
  }
  if (place.kind == Kind::kFunctionLine && NamesFile(name)) place.kind = Kind::kFileLine;
  WEFT_ASSIGN(place.pattern, Pattern::Parse(fmt::format("{}{}", name, library)));
  return place;
}

std::vector<std::string> FiltersOf(const std::vector<ProbeSpec>& probes) {
  std::vector<std::string> filters;
  for (const auto& [place, values] : probes) {
    if (values.condition)
      filters.push_back(fmt::format("only hits of {} with {}", place.text, values.condition->text));
  }
  return filters;
}

void ProbeOptions::Declare(Options& options) {
  options.Heading("Probes");
  options.Add("--probe", "'PLACE [VALUE...]'",
              "log values each time that a line or function is reached",
              [this](std::string_view text) { return AddProbe(text, *this); });
  options.Add("--args", "'PATTERN [VALUE...]'",
              "trace these calls with their arguments and results",
              [this](std::string_view text) { return AddArgs(text, *this); });
  options.Flag("--probe-stacks", "add a stack to each probe's hit", stacks);
  options.Flag("--probe-copies", "also probe the copies of a line that gdb's breakpoint leaves out",
               all_copies);
}

Status ProbeOptions::Check() const {
  if (!probes.empty() || !kernel_probes.empty() || (!stacks && !all_copies)) return Ok();
  return Misuse("{} is about probes; add --probe, or leave it out",
                stacks ? "--probe-stacks" : "--probe-copies");
}

}  // namespace weft
