#include "patch/x86_64/function_plan.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "patch/reasons.h"
#include "patch/x86_64/door_writer.h"
#include "patch/x86_64/rewrite.h"
#include "patch/x86_64/stub_writer.h"

namespace weft::patch {
namespace {

using When = Site::When;

// The sites that there was room for. Those that matter most are placed first.
class SiteChoice {
 public:
  explicit SiteChoice(const Body& body) : body_(body), rewrite_(body) {}

  bool AddHook(const Hook& hook) {
    const bool at_entry = hook.address == body_.address && hook.kind != HookKind::kSystemCall;
    const uint32_t node = at_entry ? body_.entry : body_.NodeAt(hook.address);
    if (node == kNoIndex || body_.nodes[node].dead || !rewrite_.Move(node)) return false;
    sites_.push_back({.node = node,
                      .when = at_entry ? When::kOnArrival : When::kBefore,
                      .is_hook = true,
                      .id = static_cast<uint32_t>(hook.kind)});
    return true;
  }

  // If it fails, this object is of no more use.
  bool AddEntryAndExits(uint32_t function) {
    if (!rewrite_.MoveWithSources(body_.entry)) return false;
    AddEvent(body_.entry, When::kOnArrival, function, SiteEdge::kEnter);
    for (uint32_t i = 0; i < body_.nodes.size(); ++i) {
      if (!body_.nodes[i].is_exit) continue;
      if (!rewrite_.Move(i)) return false;
      AddEvent(i, When::kOnLeaving, function,
               body_.nodes[i].flow == Flow::kReturn ? SiteEdge::kReturn : SiteEdge::kTailCall);
    }
    return true;
  }

  void AddImports(const FunctionRequest& request, PlanContents& plan) {
    std::vector<ImportUse> placed;
    for (const ImportUse& use : request.imports) {
      if (rewrite_.Move(use.node)) {
        placed.push_back(use);
      } else {
        plan.RefuseImportCall(use.import, reason::kNoRoom);
      }
    }
    for (const ImportUse& use : placed) AddImport(use, request.first_import + use.import);
  }

  void Write(StubImage& image) {
    if (sites_.empty()) return;
    std::ranges::stable_sort(sites_, {},
                             [](const Site& site) { return std::tuple(site.node, site.when); });
    WriteDoors(body_, rewrite_.fates(), WriteStub(body_, rewrite_.fates(), sites_, image), image);
  }

 private:
  void AddEvent(uint32_t node, When when, uint32_t number, SiteEdge edge, bool of_callee = false) {
    sites_.push_back(
        {.node = node, .when = when, .id = SiteId(number, edge), .of_callee = of_callee});
  }

  void AddImport(const ImportUse& use, uint32_t number) {
    const bool is_call = body_.nodes[use.node].IsCall();
    const uint32_t next = use.node + 1;
    // A jump that cannot be led past the return's site logs a return that the reader ignores.
    const bool timed = is_call && use.returns && body_.Adjoins(next) &&
                       (rewrite_.MoveWithSources(next) || rewrite_.Move(next));
    if (timed) AddEvent(next, When::kOnArrival, number, SiteEdge::kReturn, true);
    AddEvent(use.node, When::kOnLeaving, number,
             timed || (is_call && !use.returns) ? SiteEdge::kEnter : SiteEdge::kEnterUntimed,
             is_call);
  }

  const Body& body_;
  Rewrite rewrite_;
  std::vector<Site> sites_;
};

void RefuseEverything(const Body& body, const FunctionRequest& request, PlanContents& plan) {
  if (request.function != kNoIndex) plan.RefuseFunction(request.function, body.refusal);
  for (const Hook& hook : request.hooks) plan.refused_hooks.push_back(hook);
  for (const ImportUse& use : request.imports) plan.RefuseImportCall(use.import, body.refusal);
}

}  // namespace

void PlanFunction(const Body& body, const FunctionRequest& request, PlanContents& plan) {
  if (!body.patchable) return RefuseEverything(body, request, plan);
  std::optional<SiteChoice> choice(body);
  for (const Hook& hook : request.hooks) {
    if (!choice->AddHook(hook)) plan.refused_hooks.push_back(hook);
  }
  if (request.function != kNoIndex &&
      !(body.refusal.empty() && choice->AddEntryAndExits(request.function))) {
    plan.RefuseFunction(request.function, body.refusal.empty() ? reason::kNoRoom : body.refusal);
    choice.emplace(body);
    for (const Hook& hook : request.hooks) choice->AddHook(hook);
  }
  choice->AddImports(request, plan);
  choice->Write(plan.image);
}

}  // namespace weft::patch
