#include "output/script_output.h"

#include "analysis/labels.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "output/json_writer.h"

namespace weft {
namespace {

// Innermost first.
template <typename Visit>
void ForEachActivation(const Catalog& catalog, StackId stack, bool with_inlined, Visit visit) {
  for (; stack != kEmptyStack; stack = catalog.stacks[stack].caller) {
    const FrameId frame = catalog.stacks[stack].frame;
    for (const Activation& activation : ExpandFrame(catalog, frame, with_inlined)) {
      visit(activation, catalog.frames[frame].offset);
    }
  }
}

}  // namespace

void PrintEvent(Printer& out, const Catalog& catalog, const Event& event, bool with_inlined) {
  const Task& task = catalog.tasks[event.task];
  const EventKind& kind = catalog.kinds[event.kind];
  out.Print("{}.{:09} {} {}/{}", event.time_ns / kSecond, event.time_ns % kSecond,
            Printable(task.name), catalog.processes[task.process].pid, task.tid);
  if (event.cpu != kUnknownCpu) out.Print(" [{:03}]", event.cpu);
  out.Print(" {} {}", Printable(kind.type), out.Styled(Style::kBold, Printable(kind.name)));
  for (size_t i = 0; i < kind.fields.size(); ++i) {
    out.Print(" {}=", Printable(kind.fields[i].name));
    JsonWriter(out).FieldValue(kind.fields[i], event.values[i]);
  }
  out.Write("\n");
  ForEachActivation(catalog, event.stack, with_inlined, [&](const Activation& at, uint64_t offset) {
    std::string place;
    if (at.label.inlined) {
      place = " (inlined)";
    } else if (!at.label.module_path.empty()) {
      place = fmt::format(" ({}+{:#x})", BaseName(at.label.module_path), offset);
    }
    if (!at.file.empty()) place += fmt::format(" {}:{}", at.file, at.line);
    out.Print("    {}{}\n", Printable(at.label.name), out.Styled(Style::kDim, Printable(place)));
  });
  if (event.stack != kEmptyStack) out.Write("\n");
}

void WriteEventJson(Printer& out, const Catalog& catalog, const Event& event, bool with_inlined) {
  const Task& task = catalog.tasks[event.task];
  const EventKind& kind = catalog.kinds[event.kind];
  JsonWriter json(out);
  json.BeginObject();
  json.Key("type").String(kind.type);
  json.Key("time_ns").Number(event.time_ns);
  json.Key("pid").Number(catalog.processes[task.process].pid);
  json.Key("tid").Number(task.tid);
  json.Key("thread").String(task.name);
  if (event.cpu != kUnknownCpu) json.Key("cpu").Number(event.cpu);
  json.Key("name").String(kind.name);
  json.Key("fields").BeginObject();
  for (size_t i = 0; i < kind.fields.size(); ++i) {
    json.Key(kind.fields[i].name).FieldValue(kind.fields[i], event.values[i]);
  }
  json.EndObject();
  json.Key("stack").BeginArray();
  ForEachActivation(catalog, event.stack, with_inlined, [&](const Activation& at, uint64_t offset) {
    json.BeginObject();
    json.Key("name").String(at.label.name);
    json.Key("module").String(BaseName(at.label.module_path));
    json.Key("offset").String(fmt::format("{:#x}", offset));
    if (at.label.inlined) json.Key("inlined").Bool(true);
    if (!at.file.empty()) {
      json.Key("file").String(at.file);
      json.Key("line").Number(at.line);
    }
    json.EndObject();
  });
  json.EndArray();
  json.EndObject();
  json.EndLine();
}

}  // namespace weft
