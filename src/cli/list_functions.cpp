#include "base/files.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "cli/commands.h"
#include "cli/list.h"
#include "output/fit.h"
#include "output/json_writer.h"
#include "patch/planner.h"

namespace weft {
namespace {

struct ListedModule {
  std::string path;
  std::unique_ptr<Planner> planner;
};

struct ListedFunction {
  const ListedModule* module = nullptr;
  uint32_t index = 0;
  std::vector<DemangledName> names;  // the best first
  std::string refusal;

  const ModuleFunction& function() const { return module->planner->functions()[index]; }
};

Result<std::vector<ListedModule>> OpenListedModules(const ListSubject& subject) {
  WEFT_ASSIGN(const auto binaries, OpenListedBinaries(subject));
  std::vector<ListedModule> modules;
  for (const std::shared_ptr<const Binary>& binary : binaries) {
    auto planner = Planner::Open(binary);
    if (planner.ok()) {
      modules.push_back({binary->path, *std::move(planner)});
      continue;
    }
    Status failure = Failure("cannot trace {}: {}", binary->path, Message(planner.status()));
    if (subject.pids.empty()) return failure;
    Tell(Message(failure));
  }
  return modules;
}

std::vector<ListedFunction> NameFunctions(const std::vector<ListedModule>& modules) {
  std::vector<ListedFunction> listed;
  for (const ListedModule& module : modules) {
    uint32_t index = 0;
    for (const ModuleFunction& function : module.planner->functions()) {
      auto& names = listed.emplace_back(ListedFunction{&module, index++}).names;
      for (const std::string_view symbol : function.symbols) names.push_back(Demangle(symbol));
      if (names.empty()) {
        names.push_back({fmt::format("{}+{:#x}", BaseName(module.path), function.offset)});
      }
    }
  }
  return listed;
}

Result<std::vector<ListedFunction>> KeepMatching(std::vector<ListedFunction> all,
                                                 const Pattern& pattern) {
  std::vector<PatternCandidate> candidates;
  std::vector<size_t> owners;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const DemangledName& name : all[i].names) {
      candidates.push_back({name.name, name.symbol, all[i].module->path});
      owners.push_back(i);
    }
  }
  WEFT_ASSIGN(const std::vector<bool> selected, pattern.Select(candidates, "function"));
  std::vector<ListedFunction> kept;
  size_t latest = SIZE_MAX;
  for (size_t i = 0; i < owners.size(); ++i) {
    if (selected[i] && std::exchange(latest, owners[i]) != owners[i]) {
      kept.push_back(std::move(all[latest]));
    }
  }
  return kept;
}

void FindRefusals(const ListedModule& module, std::vector<ListedFunction>& listed) {
  PatchRequest request;
  std::vector<ListedFunction*> by_index(module.planner->functions().size());
  for (ListedFunction& one : listed) {
    if (one.module != &module) continue;
    request.functions.push_back(one.index);
    by_index[one.index] = &one;
  }
  const std::shared_ptr<const PatchPlan> plan = module.planner->Plan(request);
  for (const Refusal& refusal : plan->refused_functions()) {
    by_index[refusal.index]->refusal = refusal.reason;
  }
}

void PrintFunctions(Printer& out, const std::vector<ListedFunction>& listed) {
  size_t module_width = std::string_view("MODULE").size();
  size_t traceable = 0;
  for (const ListedFunction& one : listed) {
    module_width = std::max(module_width, DisplayWidth(Printable(BaseName(one.module->path))));
    traceable += one.refusal.empty() ? 1 : 0;
  }
  out.Print("{}\n",
            out.Styled(Style::kBold, fmt::format("{:>10} {:>7}  {:<{}}  FUNCTION", "ADDRESS",
                                                 "SIZE", "MODULE", module_width)));
  for (const ListedFunction& one : listed) {
    out.Print("{:#10x} {:>7}  {}  {}", one.function().address, one.function().size,
              PadRight(Printable(BaseName(one.module->path)), module_width),
              Printable(one.names.front().name));
    if (!one.refusal.empty()) {
      out.Print("  {}", out.Styled(Style::kWarning, fmt::format("[refused: {}]", one.refusal)));
    }
    out.Write("\n");
  }
  out.Print("\n{} of {} can be traced\n", FormatCount(traceable),
            Plural(listed.size(), "function"));
}

void WriteFunctionsJson(Printer& out, const std::vector<ListedFunction>& listed) {
  JsonWriter json(out);
  json.BeginObject();
  json.Key("functions").BeginArray();
  for (const ListedFunction& one : listed) {
    const ModuleFunction& function = one.function();
    json.BeginObject();
    json.Key("name").String(one.names.front().name);
    json.Key("symbol");
    function.symbols.empty() ? json.Null() : json.String(function.symbols.front());
    json.Key("module").String(BaseName(one.module->path));
    json.Key("address").String(fmt::format("{:#x}", function.address));
    json.Key("size").Number(function.size);
    json.Key("traceable").Bool(one.refusal.empty());
    if (!one.refusal.empty()) json.Key("reason").String(one.refusal);
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  json.EndLine();
}

}  // namespace

Result<int> RunListFunctions(const ListSubject& subject, std::string_view pattern_text,
                             Presentation& presentation) {
  WEFT_ASSIGN(const Pattern pattern, Pattern::Parse(pattern_text));
  WEFT_ASSIGN(const std::vector<ListedModule> modules, OpenListedModules(subject));
  WEFT_ASSIGN(std::vector<ListedFunction> listed, KeepMatching(NameFunctions(modules), pattern));
  for (const ListedModule& module : modules) FindRefusals(module, listed);
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteFunctionsJson : PrintFunctions)(out, listed);
  return presentation.End();
}

}  // namespace weft
