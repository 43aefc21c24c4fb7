#include "process/command.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/text.h"

namespace weft {
namespace {

Status CannotRun(const std::string& name, int error, bool file_exists) {
  if (error != ENOENT) {
    return absl::PermissionDeniedError(fmt::format(
        "cannot run {}: {}; check that it is a program for this machine, with execute permission",
        name, ErrnoText(error)));
  }
  if (file_exists) {
    return absl::NotFoundError(fmt::format(
        "cannot run {}: its interpreter is missing; check its #! line or its loader", name));
  }
  const bool is_here = name.find('/') == std::string::npos && access(name.c_str(), X_OK) == 0;
  return absl::NotFoundError(
      fmt::format("{}: command not found; {}", name,
                  is_here ? "write ./" + name : "check the spelling, or give its path"));
}

// Zero, or why exec would refuse it.
int CheckRunnable(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return errno == ENOTDIR ? ENOENT : errno;
  if (!S_ISREG(status.st_mode)) return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
  return eaccess(path.c_str(), X_OK) == 0 ? 0 : errno;
}

Result<std::string> FindProgram(const std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) {
    const int error = CheckRunnable(name);
    if (error != 0) return CannotRun(name, error, false);
    return name;
  }
  const char* search_path = std::getenv("PATH");
  int error = ENOENT;
  for (const auto directory : Split(search_path != nullptr ? search_path : "/bin:/usr/bin", ':')) {
    std::string path = fmt::format("{}/{}", directory.empty() ? "." : directory, name);
    const int refusal = CheckRunnable(path);
    if (refusal == 0) return path;
    // A directory that this user may not search says nothing about the command.
    if (refusal == EACCES && access(path.c_str(), F_OK) == 0) error = EACCES;
  }
  return CannotRun(name, error, false);
}

[[noreturn]] void WaitAndExec(int gate, const std::string& path, char* const* argv,
                              const InheritedSignals& signals) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
    signals.Restore();
    execvp(path.c_str(), argv);  // the p is for scripts without #!, which it gives to sh
    const int error = errno;
    send(gate, &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(127);
}

}  // namespace

Result<std::unique_ptr<Command>> Command::Hold(const std::vector<std::string>& argv,
                                               const InheritedSignals& signals) {
  WEFT_ASSIGN(const std::string path, FindProgram(argv.front()));
  std::vector<char*> pointers;
  pointers.reserve(argv.size() + 1);
  for (const std::string& word : argv) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);

  std::array<int, 2> ends = {-1, -1};
  const bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  const int pid = paired ? fork() : -1;
  if (pid < 0) {
    return Failure("cannot start a process: {}; check `ulimit -u` and `ulimit -n`", ErrnoText());
  }
  if (pid == 0) {
    ours.Reset();
    WaitAndExec(theirs.get(), path, pointers.data(), signals);
  }
  auto command = std::make_unique<Command>();
  command->name_ = argv.front();
  command->pid_ = pid;
  command->gate_ = std::move(ours);
  return command;
}

Command::~Command() {
  if (!gate_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Status Command::Release() {
  const char go = 1;
  send(gate_.get(), &go, 1, MSG_NOSIGNAL);
  // A successful exec closes the other end.
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(gate_.get(), &error, sizeof error)) == sizeof error) {
    return CannotRun(name_, error, true);
  }
  gate_.Reset();
  return Ok();
}

std::optional<int> Command::PollStatus() const {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::optional<int> LaunchFailureStatus(const Status& status) {
  if (absl::IsNotFound(status)) return 127;
  if (absl::IsPermissionDenied(status)) return 126;
  return std::nullopt;
}

}  // namespace weft
