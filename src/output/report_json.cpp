#include "base/files.h"
#include "output/gaps.h"
#include "output/json_writer.h"
#include "output/report_output.h"

namespace weft {
namespace {

void WriteLabel(JsonWriter& json, const Label& label) {
  json.Key("name").String(label.name);
  json.Key("module").String(BaseName(label.module_path));
  if (!label.module_path.empty()) json.Key("module_path").String(label.module_path);
  if (!label.symbol.empty()) json.Key("symbol").String(label.symbol);
  if (label.inlined) json.Key("inlined").Bool(true);
  if (label.kernel) json.Key("kernel").Bool(true);
  if (label.file.empty()) return;
  json.Key("file").String(label.file);
  json.Key("line").Number(label.line);
}

void WriteCost(JsonWriter& json, std::string_view prefix, const Cost& cost) {
  json.Key(fmt::format("{}samples", prefix)).Number(cost.samples);
  json.Key(fmt::format("{}weight", prefix)).Number(cost.weight);
}

void WriteRows(JsonWriter& json, const std::vector<Row>& rows, Grouping grouping) {
  json.BeginArray();
  for (const Row& row : rows) {
    json.BeginObject();
    if (row.pid) {
      json.Key("name").String(row.label.name);
      json.Key("pid").Number(*row.pid);
    } else if (grouping != Grouping::kCpu) {
      WriteLabel(json, row.label);
    }
    if (row.tid) json.Key("tid").Number(*row.tid);
    if (row.cpu) json.Key("cpu").Number(*row.cpu);
    WriteCost(json, "self_", row.self);
    WriteCost(json, "total_", row.total);
    json.EndObject();
  }
  json.EndArray();
}

// Flat, as many parsers refuse to nest as deep as a stack can be.
void WriteTree(JsonWriter& json, const Report& report) {
  const bool callers = report.view == Report::View::kCallers;
  json.Key(callers ? "callers" : "tree").BeginArray();
  size_t depth = 0;
  report.tree.Walk(
      [&](uint32_t id) {
        const CallTree::Node& node = report.tree[id];
        json.BeginObject();
        json.Key("depth").Number(depth++);
        WriteLabel(json, report.labels[node.label]);
        if (!callers) WriteCost(json, "self_", node.self);
        WriteCost(json, "total_", node.total);
        json.EndObject();
        return true;
      },
      [&](uint32_t) { --depth; });
  json.EndArray();
}

}  // namespace

void WriteReportJson(Printer& out, const Report& report, const ReportContext& context) {
  JsonWriter json(out);
  json.BeginObject();
  if (context.event != KindId{})
    json.Key("event").String(context.reader.catalog().kinds[context.event].name);
  WriteCost(json, "", report.total);
  json.Key("complete").Bool(context.reader.info().complete);
  WriteGapsAndFilters(json, context.reader.info());
  json.Key("functions");
  WriteRows(json, report.functions, Grouping::kFunction);
  if (report.grouping != Grouping::kFunction) {
    json.Key("by").String(GroupingName(report.grouping));
    json.Key("rows");
    WriteRows(json, report.groups, report.grouping);
  }
  if (report.view != Report::View::kTable) WriteTree(json, report);
  json.EndObject();
  json.EndLine();
}

}  // namespace weft
