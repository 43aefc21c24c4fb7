// Makes a process ready for tracing, while it is stopped just after an exec.
#pragma once

#include "inject/runtime_installer.h"
#include "inject/tracee.h"
#include "trace/module_patcher.h"

namespace weft {

struct PreparedProgram {
  InstalledRuntime runtime;
  std::shared_ptr<ProgramCode> code;
  bool follows_loader = false;  // so libraries are still to come
  bool unwinds_stubs = false;   // already, without a library's help
};

// On failure the process is as it was, and can run untraced.
Result<PreparedProgram> SetUpProgram(Tracee& tracee, const PatchServices& services,
                                     const RuntimeChoices& choices, const SeccompFilters* filters);

// Whether what was exec'd is a script, so that the program is only its interpreter.
bool RunsScript(int tid);

// Ends a stopped process, with that status if it can be steered.
void ForceExit(Tracee& tracee, int status);

}  // namespace weft
