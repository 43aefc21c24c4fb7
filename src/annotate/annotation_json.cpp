#include "annotate/annotation_output.h"
#include "base/files.h"
#include "output/gaps.h"
#include "output/json_writer.h"

namespace weft {
namespace {

void WritePlaceCost(JsonWriter& json, const PlaceCost& cost) {
  json.Key("self_samples").Number(cost.self.samples);
  json.Key("total_samples").Number(cost.total().samples);
  json.Key("self_weight").Number(cost.self.weight);
  json.Key("total_weight").Number(cost.total().weight);
}

void WriteLinePlace(JsonWriter& json, const AnnotatedLine& line) {
  if (!line.inlined.empty()) json.Key("name").String(line.inlined);
  if (line.file.empty()) return;
  json.Key("file").String(line.file);
  json.Key("line").Number(line.line);
}

void WriteAnnotatedLines(JsonWriter& json, const std::vector<AnnotatedLine>& lines) {
  json.BeginArray();
  for (const AnnotatedLine& line : lines) {
    json.BeginObject();
    WriteLinePlace(json, line);
    if (line.text != nullptr) json.Key("text").String(*line.text);
    WritePlaceCost(json, line.cost);
    json.EndObject();
  }
  json.EndArray();
}

void WriteAnnotatedInstruction(JsonWriter& json, const AnnotatedInstruction& instruction) {
  json.BeginObject();
  json.Key("function").String(instruction.holder);
  json.Key("offset").String(fmt::format("{:#x}", instruction.offset));
  if (instruction.address) {
    json.Key("address").String(fmt::format("{:#x}", *instruction.address));
    json.Key("text").String(instruction.text);
  }
  if (!instruction.target.empty()) json.Key("target").String(instruction.target);
  WriteLinePlace(json, instruction.own_line);
  if (!instruction.inner_line.inlined.empty()) {
    json.Key("inlined").BeginObject();
    WriteLinePlace(json, instruction.inner_line);
    json.EndObject();
  }
  WritePlaceCost(json, instruction.cost);
  if (!instruction.callees.empty()) {
    json.Key("callees").BeginArray();
    for (const auto& [name, cost] : instruction.callees) {
      json.BeginObject();
      json.Key("name").String(name);
      json.Key("samples").Number(cost.samples);
      json.Key("weight").Number(cost.weight);
      json.EndObject();
    }
    json.EndArray();
  }
  json.EndObject();
}

}  // namespace

void WriteAnnotationJson(Printer& out, const Annotation& annotation,
                         const AnnotationContext& context) {
  JsonWriter json(out);
  json.BeginObject();
  json.Key("name").String(annotation.name);
  json.Key("module").String(BaseName(annotation.module_path));
  json.Key("module_path").String(annotation.module_path);
  if (!annotation.binary_path.empty()) json.Key("binary").String(annotation.binary_path);
  json.Key("event").String(context.event);
  WritePlaceCost(json, annotation.cost);
  json.Key("notes").Strings(annotation.notes);
  WriteGapsAndFilters(json, context.info);
  if (context.shows_source) {
    WriteAnnotatedLines(json.Key("lines"), annotation.lines);
    WriteAnnotatedLines(json.Key("inlined_lines"), annotation.inlined_lines);
  }
  if (context.shows_assembly) {
    json.Key("instructions").BeginArray();
    for (const AnnotatedInstruction& instruction : annotation.instructions) {
      WriteAnnotatedInstruction(json, instruction);
    }
    json.EndArray();
  }
  json.EndObject();
  json.EndLine();
}

}  // namespace weft
