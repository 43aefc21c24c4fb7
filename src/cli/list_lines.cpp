#include <algorithm>

#include "base/cpp_names.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/list_place.h"
#include "output/json_writer.h"
#include "output/source_files.h"

namespace weft {
namespace {

struct ListedLine {
  std::optional<std::string> text;
  std::vector<uint64_t> addresses;
};

struct ListedBody {
  std::string name;
  std::string module_path;
  std::string file;
  uint32_t first_line = 0;
  std::map<uint32_t, ListedLine> lines;
};

void AddAddresses(PlaceFinder& places, const CodePoint& entry, ListedBody& body) {
  for (const auto& [line, spots] : places.LinesAround(entry)) {
    for (const Spot& spot : spots) body.lines[line].addresses.push_back(spot.point.address);
  }
}

void AddSource(SourceFiles& sources, ListedBody& body) {
  const SourceText* source = sources.Find(body.file);
  if (source == nullptr || body.lines.empty()) return;
  const size_t last = std::min<size_t>(body.lines.rbegin()->first, source->lines.size());
  for (uint32_t line = std::max(body.first_line, 1U); line <= last; ++line) {
    body.lines[line].text = *source->Line(line);
  }
}

// The instances of a template share a body.
void AddBodies(PlaceFinder& places, const std::vector<CodePoint>& entries,
               std::vector<ListedBody>& bodies) {
  std::map<std::pair<std::string, uint32_t>, ListedBody> by_place;
  std::set<std::tuple<std::string, uint32_t, std::string_view>> seen;
  for (const CodePoint& entry : entries) {
    if (!entry.has_source() ||
        !seen.emplace(entry.file, entry.line, NameOf(entry.function())).second)
      continue;
    const std::string name = FunctionNameOf(entry.function()).name;
    const auto [body, added] = by_place.try_emplace(
        {entry.file, entry.line},
        ListedBody{name, places.module().binary().path, entry.file, entry.line});
    if (!added) body->second.name = WithoutSuffixes(WithoutReturnType(WithoutParameters(name)));
    AddAddresses(places, entry, body->second);
  }
  for (auto& [place, body] : by_place) bodies.push_back(std::move(body));
}

void PrintBodies(Printer& out, const std::vector<ListedBody>& bodies) {
  for (const ListedBody& body : bodies) {
    out.Print("{}\n",
              out.Styled(Style::kBold, Printable(fmt::format("{} in {}, at {}:{}", body.name,
                                                             BaseName(body.module_path), body.file,
                                                             body.first_line))));
    out.Print("{}\n", out.Styled(Style::kBold, "  FILE:  FUNC:  Places"));
    for (const auto& [number, line] : body.lines) {
      const std::string text = Printable(line.text.value_or(""));
      if (line.addresses.empty()) {
        out.Print("{}\n", out.Styled(Style::kDim, fmt::format("{:24}{}", "", text)));
      } else {
        out.Print("{:>7}{:>7}{:>8}  {}\n", number, number - body.first_line, line.addresses.size(),
                  text);
      }
    }
    const bool has_source = !body.lines.empty() && body.lines.begin()->second.text;
    out.Write(has_source ? "\n" : "The source file is not there.\n\n");
  }
  out.Write("The lines that have numbers can be probed, as FILE:LINE or as FUNC:LINE.\n");
}

void WriteBodies(Printer& out, const std::vector<ListedBody>& bodies) {
  JsonWriter json(out);
  json.BeginObject();
  json.Key("functions").BeginArray();
  for (const ListedBody& body : bodies) {
    json.BeginObject();
    json.Key("name").String(body.name);
    json.Key("module").String(BaseName(body.module_path));
    json.Key("file").String(body.file);
    json.Key("line").Number(body.first_line);
    json.Key("lines").BeginArray();
    for (const auto& [number, line] : body.lines) {
      json.BeginObject();
      json.Key("line").Number(number);
      json.Key("relative").Number(number - body.first_line);
      json.Key("can_probe").Bool(!line.addresses.empty());
      json.Key("addresses").BeginArray();
      for (const uint64_t address : line.addresses) json.String(fmt::format("{:#x}", address));
      json.EndArray();
      if (line.text) json.Key("text").String(*line.text);
      json.EndObject();
    }
    json.EndArray();
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  json.EndLine();
}

}  // namespace

Result<int> RunListLines(const ListSubject& subject, std::string_view function,
                         Presentation& presentation) {
  WEFT_ASSIGN(const Place place, ParseWholePlace(function));
  if (place.kind != Place::Kind::kEntry)
    return Misuse("lines are listed for a function; write its name alone");
  std::vector<ListedBody> bodies;
  const auto visit = [&](PlaceFinder& places, bool& found) {
    const std::vector<CodePoint> entries = places.Entries(place.pattern);
    AddBodies(places, entries, bodies);
    found = !bodies.empty();
    return entries.empty() ? Ok() : places.ExplainNoLines(place, entries.front());
  };
  WEFT_TRY(ForEachModule(subject, place, visit));
  SourceFiles sources({});
  for (ListedBody& body : bodies) AddSource(sources, body);
  (presentation.json() ? WriteBodies : PrintBodies)(presentation.Begin(), bodies);
  return presentation.End();
}

}  // namespace weft
