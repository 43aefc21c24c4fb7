#include "trace/trace_gaps.h"

#include <algorithm>

#include "base/text.h"

namespace weft {
namespace {

constexpr std::string_view kTraceLess =
    "trace less, as with --skip for the most called functions, or give weft a CPU of its own";

Gap Explained(const char* kind, std::string_view what, const Status& why) {
  const auto [cause, remedy] = CauseAndRemedy(Message(why));
  return {kind, 1, fmt::format("{}, as {}", what, cause), remedy};
}

}  // namespace

Gap UnhookedModuleGap(std::string_view path, uint64_t places) {
  return {gap_kind::kUnfollowedTasks, places,
          fmt::format("places in {} where weft cannot see an exec, exit or load coming", path),
          "a program or library that is started from there is not traced; sample it"};
}

Gap UnpatchedModuleGap(std::string_view path, const Status& why) {
  return Explained(gap_kind::kUntracedModules, fmt::format("loads of {} left unpatched", path),
                   why);
}

Gap UnfollowedProgramGap(std::string_view name, const Status& why) {
  return Explained(gap_kind::kUnfollowedTasks,
                   fmt::format("programs left untraced, with all that they started: {}", name),
                   why);
}

Gap UnattachedProcessGap(std::string_view name, const Status& why) {
  return Explained(gap_kind::kUnfollowedTasks, fmt::format("descendants left untraced: {}", name),
                   why);
}

Gap UnchangedProcessGap(std::string_view name, const Status& why) {
  return Explained(gap_kind::kUnfollowedTasks,
                   fmt::format("changes to what is traced that did not reach {}", name), why);
}

Gap LeftPatchedGap(std::string_view name, const Status& why) {
  Gap gap = Explained(gap_kind::kLeftPatched, fmt::format("processes left patched: {}", name), why);
  gap.remedy =
      fmt::format("the patches log nothing, and the next attach removes them; {}", gap.remedy);
  return gap;
}

Gap DroppedFunctionGap(std::string_view function, std::string_view module, uint64_t time_ns) {
  return {
      .kind = gap_kind::kDroppedFunctions,
      .count = 1,
      .detail = fmt::format("functions unpatched to keep to --overhead: {} ({})", function, module),
      .remedy =
          "from then on its time counts as its callers' own; to keep it, name it with --calls=NAME",
      .time = TimeRange{time_ns, time_ns}};
}

Gap UnwatchedCallGap(std::string_view function) {
  return {gap_kind::kUnwatchedCalls, 1,
          fmt::format(
              "calls of {} that may have been slow, but fired no trigger, as no return was seen",
              function),
          "for one that throws or ends by a jump into a library, put the trigger on its caller; "
          "for one that hangs, use signal:USR1"};
}

Gap UnprobedModuleGap(std::string_view path, const Status& why) {
  const auto [cause, remedy] = CauseAndRemedy(Message(why));
  return {gap_kind::kRefusedProbes, 1,
          fmt::format("modules left without any probe: {}, for {}", path, cause), remedy};
}

Gap DisplacedProbeGap(std::string_view name, std::string_view path, std::string_view reason) {
  return {gap_kind::kRefusedProbes, 1,
          fmt::format("addresses of {} in {} left out after a change by weft ctl, as {}",
                      name.empty() ? "a probe" : name, path, reason),
          "choose those calls from the start"};
}

Gap UnmatchedProbeGap(std::string_view place, const Status& near_miss) {
  const auto [cause, remedy] = CauseAndRemedy(Message(near_miss));
  return {gap_kind::kUnmatchedPatterns, 1,
          fmt::format("probes whose place was in no module: {}", near_miss.ok() ? place : cause),
          near_miss.ok() ? "check the place with weft list vars, and that its module is loaded"
                         : remedy};
}

Gap UnknownLoaderGap() {
  return UnpatchedModuleGap("libraries",
                            Failure("weft cannot follow this loader; use --sample on them"));
}

Gap UntracedModulesGap(const std::set<std::string>& names) {
  // The loader is seldom what anyone wants.
  const auto example =
      std::ranges::find_if(names, [](const std::string& name) { return !name.starts_with("ld-"); });
  return {
      gap_kind::kUntracedModules, names.size(),
      fmt::format("modules with no function traced: {}", fmt::join(names, ", ")),
      fmt::format(
          "add --calls={} for one, or --calls='*@*' for all",
          ShellWords({fmt::format("*@{}", *(example == names.end() ? names.begin() : example))}))};
}

Gap HiddenStubsGap(std::string_view program) {
  return {gap_kind::kHiddenStubs, 1,
          fmt::format("programs whose own unwinder cannot be told of weft's stubs: {}", program),
          "there, a backtrace or a throw from a signal handler fails if the signal came in a stub; "
          "link with glibc 2.35 or later, and do not strip a static executable"};
}

Gap MishapGap(Mishap mishap, uint64_t count) {
  constexpr const char* kKeepRunning = "do not stop weft, nor let its disk stall, while it records";
  switch (mishap) {
    case Mishap::kEventWithoutRing:
      return {gap_kind::kLostEvents, count, "entries and exits lost as their thread got no ring",
              "run fewer threads at once, raise `ulimit -v` and `ulimit -f`, or let the seccomp "
              "filter allow mremap and munmap"};
    case Mishap::kExecUnseen:
      return {gap_kind::kUnfollowedTasks, count, "execs not followed, as weft stood still",
              kKeepRunning};
    case Mishap::kLoadUnseen:
      return {gap_kind::kUntracedModules, count,
              "loads or unloads of libraries missed, as weft stood still then, or had already "
              "missed one in that process",
              kKeepRunning};
    case Mishap::kValueUnchecked:
      return {gap_kind::kLostEvents, count,
              "values left null, as weft could not ask whether they are readable",
              "let the seccomp filter allow rt_sigprocmask or futex"};
    case Mishap::kValueForgotten:
      return {gap_kind::kMissingValues, count,
              "values left null, as what a register held at its function's entry was not kept",
              "the call began before the probe was set, or too many were open; probe its entry"};
    case Mishap::kRegisterTaken:
      return {gap_kind::kUnfollowedTasks, count,
              "processes traced only until they set the register %gs, which weft needs",
              "use --sample on them"};
    default:
      return {gap_kind::kUnfollowedTasks, count,
              "processes traced only until they forbade reading the clock, as strict seccomp does",
              "use --sample on them"};
  }
}

Gap NamelessThreadGap() {
  return {
      gap_kind::kUnfollowedTasks, 1,
      "threads that are traced under the id 0, as a seccomp filter keeps them from asking theirs",
      "let the filter allow gettid and getpid"};
}

Gap InnerIdGap() {
  return {gap_kind::kUnfollowedTasks, 1,
          "threads that are traced under the ids of their own pid namespace, as they were killed "
          "before weft had found them",
          "record from inside that namespace"};
}

Gap MarkersOutOfReachGap(std::string_view path) {
  return {gap_kind::kUntracedModules, 1,
          fmt::format("modules ({}) whose markers are unknown, as only their deleted file has them",
                      path),
          "record as root, or start the program again"};
}

Gap PausedGap(uint64_t microseconds) {
  return {gap_kind::kPaused, microseconds,
          "microseconds of waiting for weft to patch libraries, which count in the calls that "
          "loaded them",
          "discount that from the loader and the callers of dlopen; it is less if less is traced"};
}

Gap DroppedEventsGap(uint64_t count, bool lossy) {
  return {gap_kind::kLostEvents, count,
          lossy ? "entries, exits and markers dropped as weft fell behind"
                : "entries, exits and markers dropped as weft stood still",
          lossy ? fmt::format("leave out --lossy, raise --ring-size, or {}", kTraceLess)
                : "do not stop weft, nor let its disk stall, while it records"};
}

Gap InterruptedEventsGap(uint64_t count) {
  return {
      gap_kind::kLostEvents, count,
      "entries, exits or markers cut off by a signal handler that jumped away, or outran the ring",
      "a call that was cut off at its entry never ran; raise --ring-size for the others"};
}

Gap GarbledEventsGap(uint64_t count) {
  return {gap_kind::kLostEvents, count, "markers that were overwritten in their ring",
          "look for a stray write in the program, as with -fsanitize=address"};
}

Gap WaitedGap(uint64_t microseconds) {
  return {gap_kind::kWaited, microseconds,
          "microseconds of waiting for weft to catch up, which count in the calls that were open",
          fmt::format("raise --ring-size, accept --lossy, or {}", kTraceLess)};
}

}  // namespace weft
