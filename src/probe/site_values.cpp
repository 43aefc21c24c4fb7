#include "probe/site_values.h"

#include <algorithm>
#include <array>

#include "base/cpp_names.h"
#include "base/files.h"
#include "base/text.h"
#include "expr/condition.h"
#include "expr/fetch_program.h"

namespace weft {
namespace {

constexpr std::array<Detail, 5> kDetails = {
    {{}, {32, 16, 128}, {16, 8, 64}, {4, 4, 32}, {1, 1, 16}}};

// At the entry, what a register held at the entry is what it holds.
Term WithoutRecall(const Term& whole) {
  return Rewrite(whole, [](const Term& term) {
    return term->kind == TermNode::Kind::kSaved ? std::optional(RegisterTerm(term->number))
                                                : std::nullopt;
  });
}

void AddSet(Scope& scope, const ValueSpec& set, const ValueList& list, Detail detail,
            std::vector<Shape>& values) {
  for (const Variable& variable : scope.variables()) {
    if ((!variable.is_parameter && set.set == ValueSpec::Set::kParameters) ||
        (!variable.is_parameter && FlagOf(variable.die, DW_AT_artificial) &&
         variable.name.starts_with("__")) ||
        std::ranges::count(list.values, variable.name, &ValueSpec::key) != 0 ||
        std::ranges::count(values, variable.name, &Shape::name) != 0) {
      continue;
    }
    values.push_back(
        ShapeOf(scope.ObjectOf(variable), {}, detail, scope.debug()).value_or(Shape{}));
    values.back().name = variable.name;
  }
}

}  // namespace

void FitToRoute(Shape& shape, Moment moment, const Reach& reach) {
  shape.ForEachTerm([&](Term& term) {
    if (moment == Moment::kEntry) term = WithoutRecall(term);
    if (reach.adapt) term = reach.adapt(term);
  });
  shape.Restrict(reach.obstacle);
}

Reach ReachOfStub(bool can_recall) {
  const auto obstacle = [can_recall](const Term& term) {
    const bool recalls =
        AnyPart(term, [](const TermNode& node) { return node.kind == TermNode::Kind::kSaved; });
    return recalls && !can_recall ? kOptimisedOut : ObstacleInStub(term);
  };
  return {nullptr, obstacle, ObstacleInCondition};
}

std::string DescribeSpot(ProbedModule& module, const Spot& spot) {
  const CodePoint& point = spot.point;
  // The kernel's return has no address of its own.
  std::string text = module.Describe(point.address == 0 ? spot.entry : point.address);
  if (point.is_inlined())
    text += fmt::format(" ({} inlined)", WithoutParameters(FunctionNameOf(point.function()).name));
  return text;
}

std::string SourcePlaceOf(const CodePoint& point) {
  return point.file.empty() ? "" : fmt::format("{}:{}", point.file, point.line);
}

Result<Shape> ProbeValues::ShapeAt(Scope& scope, const ValueSpec& value, const Reach& reach,
                                   Detail detail, std::string& why) const {
  const Result<Object> object = scope.Evaluate(value.expression);
  if (absl::IsNotFound(object.status())) {
    why = Message(object.status());
    return Shape{};
  }
  if (!object.ok()) return Failure("{}: {}", subject_, Message(object.status()));
  const bool is_compared = list_.condition && &value == &list_.condition->value;
  Result<Shape> shape =
      ShapeOf(*object, is_compared ? CastForCondition(*list_.condition, object->type) : value.cast,
              detail, scope.debug());
  if (!shape.ok())
    return Failure("{}: '{}': {}", subject_, value.expression.text, Message(shape.status()));
  FitToRoute(*shape, scope.moment(), reach);
  if (shape->IsMissing()) why = fmt::format("'{}' {}", value.expression.text, shape->WhyMissing());
  return shape;
}

Result<SiteValues> ProbeValues::ValuesAt(Scope& scope, const Spot& spot, const Reach& reach,
                                         Detail detail, std::vector<Absence>& absences) const {
  SiteValues site;
  for (const ValueSpec& value : list_.values) {
    if (value.set != ValueSpec::Set::kOne) {
      const size_t first = site.values.size();
      AddSet(scope, value, list_, detail, site.values);
      for (Shape& shape : std::span(site.values).subspan(first))
        FitToRoute(shape, spot.moment, reach);
      if (!spot.point.has_source())
        absences.push_back({&value, spot, value.key + " has no debug information"});
      continue;
    }
    std::string why;
    WEFT_ASSIGN(site.values.emplace_back(), ShapeAt(scope, value, reach, detail, why));
    site.values.back().name = value.key;
    if (!why.empty()) absences.push_back({&value, spot, why});
  }
  if (!list_.condition) return site;

  const ValueSpec& compared = list_.condition->value;
  std::string why;
  WEFT_ASSIGN(const Shape shape, ShapeAt(scope, compared, reach, {}, why));
  if (why.empty()) {
    const Result<Term> test = TestOf(*list_.condition, shape);
    if (!test.ok())
      return Failure("{}: if {}: {}", subject_, compared.expression.text, Message(test.status()));
    site.condition = *test;
    const std::string_view obstacle =
        reach.obstacle_in_condition ? reach.obstacle_in_condition(*test) : "";
    if (!obstacle.empty()) why = fmt::format("'{}' {}", compared.expression.text, obstacle);
  }
  if (why.empty()) return site;
  absences.push_back({&compared, spot, why});
  site.condition = Constant(0);
  return site;
}

Status ProbeValues::Add(const Spot& spot, const Reach& reach,
                        const std::function<bool(SiteValues)>& take) {
  ++spots_;
  Scope scope(places_.module(), spot.point, spot.moment);
  for (const Detail detail : kDetails) {
    std::vector<Absence> absences;
    WEFT_ASSIGN(SiteValues values, ValuesAt(scope, spot, reach, detail, absences));
    if (!take(std::move(values))) continue;
    std::ranges::move(absences, std::back_inserter(absences_));
    return Ok();
  }
  return Failure(
      "{}: the values at {} are more than one hit can hold; name fewer, or split them between two "
      "probes",
      subject_, DescribeSpot(places_.module(), spot));
}

std::vector<uint32_t> ProbeValues::LinesThatHave(const Absence& absence) {
  std::vector<uint32_t> lines;
  if (absence.value->expression.Uses(Expression::Kind::kResult)) return lines;
  const Reach reach = ReachOfStub(true);
  for (const auto& [line, spots] : places_.LinesAround(absence.spot.point)) {
    const auto has_it = [&](const Spot& spot) {
      Scope scope(places_.module(), spot.point, spot.moment);
      // A variable has its slot before it has a value.
      const auto local =
          std::ranges::find(scope.variables(), absence.value->expression.text, &Variable::name);
      if (local != scope.variables().end() && !local->is_parameter &&
          NumberOf(local->die, DW_AT_decl_line) >= spot.point.line) {
        return false;
      }
      std::string why;
      return ShapeAt(scope, *absence.value, reach, {}, why).ok() && why.empty();
    };
    if (line != absence.spot.point.line && std::ranges::all_of(spots, has_it))
      lines.push_back(line);
  }
  return lines;
}

Status ProbeValues::Explain(const Absence& first) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> where;
  size_t count = 0;
  for (const Absence& absence : absences_) {
    if (absence.value == first.value && ++count <= kMostNamed)
      where.push_back(DescribeSpot(places_.module(), absence.spot));
  }
  if (count > kMostNamed) where.emplace_back("and more");
  const std::string share = spots_ == 1 ? ""
                                        : fmt::format("{} of {} addresses in {}: ", count, spots_,
                                                      BaseName(places_.module().binary().path));
  const size_t semicolon = first.why.find("; ");
  const std::string accept = fmt::format(
      "write {}? to {} where it is missing", first.value->expression.text,
      list_.condition && first.value == &list_.condition->value ? "have no hit" : "log null");
  std::string remedy = fmt::format("weft list vars shows what can be read there, or {}", accept);
  if (semicolon != std::string::npos) {
    remedy = first.why.substr(semicolon + 2);
  } else if (const std::vector<uint32_t> lines = LinesThatHave(first); !lines.empty()) {
    remedy = fmt::format("{} has it at line{} {}, so probe there, or {}",
                         BaseName(first.spot.point.file), lines.size() == 1 ? "" : "s",
                         NearestLines(lines, first.spot.point.line), accept);
  }
  return Failure("{}: at {}{}, {}; {}", subject_, share, fmt::join(where, ", "),
                 first.why.substr(0, semicolon), remedy);
}

Status ProbeValues::Judge(std::vector<Gap>& gaps) {
  std::map<const ValueSpec*, size_t> counts;
  for (const Absence& absence : absences_) {
    if (!absence.value->is_optional && absence.value->set == ValueSpec::Set::kOne)
      return Explain(absence);
    if (++counts[absence.value] != spots_) continue;
    gaps.push_back({gap_kind::kMissingValues, 1,
                    fmt::format("values missing wherever {} is: {}", subject_,
                                CauseAndRemedy(absence.why).first),
                    "weft list vars shows what can be read there"});
  }
  return Ok();
}

}  // namespace weft
