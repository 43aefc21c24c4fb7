#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/temporary_file.h"
#include "branch/diagnosis.h"
#include "cli/commands.h"
#include "cli/presentation.h"
#include "output/fit.h"
#include "output/json_writer.h"
#include "process/confinement.h"
#include "sample/diagnosis.h"
#include "trace/diagnosis.h"

namespace weft {
namespace {

// Without it, the kernel may give samples of a process whose mappings and files stay hidden.
Finding DiagnoseOtherUsers() {
  std::string remedy = geteuid() == 0 ? CapabilityRemedy("SYS_PTRACE") : "run as root";
  if (IsInUserNamespace()) remedy = "run as root, outside this user namespace";
  return Finding::Of("other users", HasCapability(CAP_SYS_PTRACE) && !IsInUserNamespace(),
                     "their processes, and their containers' files, can be read",
                     "their processes, and their containers' files, cannot be read", remedy);
}

Finding DiagnosePidNamespace() {
  return Finding::Of(
      "all processes", !IsInPidNamespace(), "weft is in the host's pid namespace",
      "only those of this pid namespace can be seen",
      "none is needed for those; for the rest, use docker run --pid=host, or hostPID "
      "or shareProcessNamespace in Kubernetes");
}

Finding DiagnoseTemporaryFiles() {
  const bool works = static_cast<bool>(CreateNamelessFile());
  const std::string reason = ErrnoText();
  const std::string directory = Printable(TemporaryDirectory());
  return Finding::Of(
      "temporary files", works, "they go to " + directory,
      fmt::format("{}: {}. Recording needs none, but --lazy-conversion, import and replay may",
                  directory, reason),
      "set TMPDIR, or mount one there (docker run --tmpfs /tmp, an emptyDir in Kubernetes, "
      "PrivateTmp=yes in a systemd unit)");
}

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
  findings.push_back(DiagnoseBranches());
  if (CheckProc().ok())
    findings.insert(findings.end(), {DiagnoseOtherUsers(), DiagnosePidNamespace()});
  findings.push_back(DiagnoseTemporaryFiles());
  Printer& out = presentation.Begin();
  (presentation.json() ? WriteFindingsJson : PrintFindings)(out, findings);
  return presentation.End();
}

}  // namespace weft
