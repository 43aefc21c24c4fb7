// The addresses that a PLACE stands for in one module.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "debuginfo/source_file.h"
#include "expr/scope.h"
#include "format/gap.h"
#include "patch/planner.h"
#include "probe/probe_options.h"

namespace weft {

struct Spot {
  CodePoint point;
  Moment moment = Moment::kBefore;
  bool is_conditional = false;  // an exit that is a branch
  uint64_t entry = 0;           // of an exit's function
};

struct FoundPlace {
  std::vector<Spot> spots;  // none if the module has no such place
  Status near_miss;         // then, why not, if it has the file or the function
  std::vector<Gap> gaps;
};

class PlaceFinder {
 public:
  using Exits = std::function<Result<std::vector<FunctionExit>>(uint64_t entry)>;

  // Unless `is_main`, a function is sought only by an exact symbol or with @LIB.
  PlaceFinder(ProbedModule& module, bool is_main, Exits exits, bool all_copies)
      : module_(module), is_main_(is_main), exits_(std::move(exits)), all_copies_(all_copies) {}

  ProbedModule& module() const { return module_; }

  Result<FoundPlace> Find(const Place& place);

  // Each copy's entry, inlined or not.
  std::vector<CodePoint> Entries(const Pattern& pattern);

  // The ways out of the function with that entry.
  Result<std::vector<Spot>> ExitsOf(uint64_t entry);

  // The lines of the function that a point is in, with the spots of each.
  std::map<uint32_t, std::vector<Spot>> LinesAround(const CodePoint& point);

  // For a function that has no debug information.
  Status ExplainNoLines(const Place& place, const CodePoint& entry);

 private:
  SourceFile& File(const std::string& path);
  std::optional<uint64_t> UnnamedAddress(std::string_view name);
  std::vector<Spot> SpotsOf(SourceFile& file, uint32_t line, const CodePoint* function,
                            SourceFile::Points& points) const;
  void AddLine(const Place& place, SourceFile& file, uint32_t line, const CodePoint* function,
               FoundPlace& found);
  void AddDuplicates(const Place& place, const CodePoint& entry, FoundPlace& found);
  FoundPlace FindFileLine(const Place& place);
  FoundPlace FindFunctionLine(const Place& place, const std::vector<CodePoint>& entries);
  Result<FoundPlace> FindOffset(const Place& place, const std::vector<CodePoint>& entries);
  Result<FoundPlace> FindReturns(const Place& place, const std::vector<CodePoint>& entries);

  ProbedModule& module_;
  bool is_main_;
  Exits exits_;
  bool all_copies_;
  std::map<std::string, SourceFile> files_;
};

// For a place that none of the modules has. The first is the main one.
Status ExplainNoPlace(const Place& place, std::span<const std::shared_ptr<const Binary>> binaries);

// As in "40, 41 and 44": up to three of `lines`, which are nearest to `line`.
std::string NearestLines(std::vector<uint32_t> lines, uint32_t line, uint32_t origin = 0);

}  // namespace weft
