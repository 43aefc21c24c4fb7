#include <sys/utsname.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/presentation.h"
#include "output/fit.h"
#include "output/json_writer.h"
#include "sample/diagnosis.h"
#include "trace/diagnosis.h"

namespace weft {
namespace {

void PrintFindings(Printer& out, const std::vector<Finding>& findings) {
  utsname system{};
  uname(&system);
  out.Print("weft {} on Linux {} ({}), as {}\n\n", WEFT_VERSION, system.release, system.machine,
            geteuid() == 0 ? "root" : "an ordinary user");
  constexpr size_t kIndent = 27;
  std::optional<size_t> width = out.width();
  if (width) *width = std::max(*width, 2 * kIndent) - kIndent;
  for (const Finding& finding : findings) {
    std::string lead = fmt::format(
        "{}  {:<22}",
        finding.works ? out.Styled(Style::kWarm, "yes") : out.Styled(Style::kWarning, "no "),
        finding.feature);
    std::vector<std::string> lines = Wrap(finding.detail, width);
    if (!finding.works)
      std::ranges::move(Wrap("remedy: " + finding.remedy, width), std::back_inserter(lines));
    for (const std::string& line : lines) {
      out.Print("{}{}\n", std::exchange(lead, std::string(kIndent, ' ')), line);
    }
  }
}

void WriteFindingsJson(Printer& out, const std::vector<Finding>& findings) {
  JsonWriter json(out);
  json.BeginObject();
  json.Key("checks").BeginArray();
  for (const Finding& finding : findings) {
    json.BeginObject();
    json.Key("feature").String(finding.feature);
    json.Key("works").Bool(finding.works);
    json.Key("detail").String(finding.detail);
    if (!finding.works) json.Key("remedy").String(finding.remedy);
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  json.EndLine();
}

}  // namespace

Result<int> RunDoctor(const Words& words) {
  constexpr Usage kUsage = {.synopsis = "doctor [--json]",
                            .description =
                                "Tries what weft needs, as this user, and gives the remedy for "
                                "what fails. It changes nothing."};
  Presentation presentation;
  Options options;
  presentation.Declare(options);
  WEFT_ASSIGN(const std::optional<Words> operands, ParseCommandLine(options, words, kUsage));
  if (!operands) return 0;
  std::vector<Finding> findings = DiagnoseSampling();
  std::ranges::move(DiagnoseTracing(), std::back_inserter(findings));
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteFindingsJson : PrintFindings)(out, findings);
  return presentation.End();
}

}  // namespace weft
