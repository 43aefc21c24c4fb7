// The values of a probe at each of its spots, or why the probe cannot be had.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "expr/shape.h"
#include "probe/place_finder.h"

namespace weft {

// What a route to the values cannot do. Each function gives a reason, or nothing.
struct Reach {
  std::function<Term(const Term&)> adapt;
  std::function<std::string_view(const Term&)> obstacle;
  std::function<std::string_view(const Term&)> obstacle_in_condition;
};

Reach ReachOfStub(bool can_recall);

// Makes missing what the route cannot fetch.
void FitToRoute(Shape& shape, Moment moment, const Reach& reach);

struct SiteValues {
  std::vector<Shape> values;
  Term condition;
};

// Gathers the values of one probe, spot by spot, and then judges them as a whole.
class ProbeValues {
 public:
  // `subject` is for messages: "probe 'cart.cpp:42'".
  ProbeValues(PlaceFinder& places, const ValueList& list, std::string subject)
      : places_(places), list_(list), subject_(std::move(subject)) {}

  // Offers `take` the values in less and less detail, until it accepts them.
  Status Add(const Spot& spot, const Reach& reach, const std::function<bool(SiteValues)>& take);

  // Fails if a value that must be there is missing at any spot. A gap names each of the others that
  // is missing at all of them.
  Status Judge(std::vector<Gap>& gaps);

 private:
  struct Absence {
    const ValueSpec* value;
    Spot spot;
    std::string why;  // a sentence, which may have a remedy of its own
  };

  // Missing, with `why` set, if the name is unknown or the value is not to be had.
  Result<Shape> ShapeAt(Scope& scope, const ValueSpec& value, const Reach& reach, Detail detail,
                        std::string& why) const;
  Result<SiteValues> ValuesAt(Scope& scope, const Spot& spot, const Reach& reach, Detail detail,
                              std::vector<Absence>& absences) const;
  Status Explain(const Absence& first);
  std::vector<uint32_t> LinesThatHave(const Absence& absence);

  PlaceFinder& places_;
  const ValueList& list_;
  std::string subject_;
  size_t spots_ = 0;
  std::vector<Absence> absences_;
};

// As in "total+0x1c (price inlined)".
std::string DescribeSpot(ProbedModule& module, const Spot& spot);

// FILE:LINE, or nothing.
std::string SourcePlaceOf(const CodePoint& point);

}  // namespace weft
