#include "process/signal_witness.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "process/procfs.h"

namespace weft {
namespace {

constexpr std::string_view kName = "signal-witness";

// The kernel hands out standard signals before this one, so its answer vouches for them all.
int PingSignal() { return SIGRTMIN; }

// pkill must reach the witness just when it reaches the command: not for "weft", but for any of
// the command's words. If there is no room for both, those count for more than the name.
void TakeTitle(const std::vector<std::string>& command) {
  prctl(PR_SET_NAME, std::string(kName).c_str());
  constexpr size_t kArgvEndField = 49;
  char* argv = program_invocation_name;
  const auto start = reinterpret_cast<uintptr_t>(argv);
  if (const uint64_t end = ReadStatField(getpid(), kArgvEndField).value_or(0); end > start) {
    std::memset(argv, 0, end - start);
    const std::string words = fmt::format(" {}", fmt::join(command, " "));
    const size_t room = end - start - 1;
    std::string(kName.substr(0, room - std::min(room, words.size())))
        .append(words)
        .copy(argv, room);
  }
}

void CloseAllDescriptors() {
  for (const std::string& name : ListDirectory("/proc/self/fd")) {
    close(ParseInteger<int>(name).value_or(-1));
  }
}

}  // namespace

// Only the witness writes it.
struct SignalWitness::Shared {
  std::array<std::atomic<uint64_t>, NSIG> counts;
  std::array<std::atomic<uint64_t>, NSIG> latest_ns;
};

Result<std::unique_ptr<SignalWitness>> SignalWitness::Start(
    const sigset_t& signals, const std::vector<std::string>& command) {
  auto witness = std::make_unique<SignalWitness>();
  witness->memory_ = Mapping::Shared(-1, sizeof(Shared));
  const int parent = getpid();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  witness->pid_ = witness->memory_ ? fork() : -1;
  if (witness->pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(0);
    TakeTitle(command);
    CloseAllDescriptors();
    Watch(signals, witness->shared());
  }
  const int error = errno;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (witness->pid_ < 0) {
    return Failure("cannot start a process: {}; check `ulimit -u`", ErrnoText(error));
  }
  return witness;
}

void SignalWitness::Watch(sigset_t signals, Shared& shared) {
  sigaddset(&signals, PingSignal());
  while (true) {
    const int number = sigwaitinfo(&signals, nullptr);
    if (number <= 0) continue;
    shared.latest_ns[number] = NowNs();
    ++shared.counts[number];
  }
}

SignalWitness::~SignalWitness() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void SignalWitness::KeepCompanyWith(int pid) const {
  const int group = getpgid(pid);
  // A group in another session cannot be joined; what counts then is to be out of weft's.
  if (group > 0 && group != getpgid(pid_) && setpgid(pid_, group) != 0) setpgid(pid_, pid_);
}

void SignalWitness::CatchUp() const {
  const std::atomic<uint64_t>& answers = shared().counts[PingSignal()];
  const uint64_t before = answers;
  kill(pid_, PingSignal());
  const uint64_t deadline = NowNs() + kSecond;
  while (answers == before && NowNs() < deadline && IsRunning(pid_)) usleep(200);
}

bool SignalWitness::TakeSighting(int signal_number) {
  CatchUp();
  if (taken_[signal_number] == shared().counts[signal_number]) return false;
  ++taken_[signal_number];
  return true;
}

void SignalWitness::ForgetBefore(uint64_t time_ns) {
  for (int number = 1; number < NSIG; ++number) {
    const uint64_t count = shared().counts[number];
    if (shared().latest_ns[number] < time_ns) taken_[number] = count;
  }
}

}  // namespace weft
