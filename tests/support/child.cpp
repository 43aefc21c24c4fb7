#include "support/child.h"

#include <fcntl.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "support/guest.h"

namespace weft::testing {
namespace {

// A guest machine may be emulated.
const int kPatienceMs = IsInGuest() ? 180000 : 30000;

// Before any test runs, or it would ask the user's own servers for debug files.
[[maybe_unused]] const int kServersCleared = unsetenv("DEBUGINFOD_URLS");

// Returns the child's end, and leaves ours in `ours`.
UniqueFd Pipe(UniqueFd& ours, bool child_reads) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  ours.Reset(ends[child_reads ? 1 : 0]);
  return UniqueFd(ends[child_reads ? 0 : 1]);
}

[[noreturn]] void Become(const Argv& argv, const Launch& launch, std::array<int, 3> streams) {
  setsid();
  for (int fd = 0; fd < 3; ++fd) dup2(streams[fd], fd);
  if (launch.terminal_columns) ioctl(0, TIOCSCTTY, 0);
  closefrom(3);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  for (const char* name : {"PAGER", "WEFT_PAGER", "NO_COLOR"}) unsetenv(name);
  for (const std::string& entry : launch.environment) putenv(const_cast<char*>(entry.c_str()));
  if (launch.is_attachable) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (launch.before_exec) launch.before_exec();
  if (launch.uid &&
      (setgroups(0, nullptr) != 0 || setgid(*launch.uid) != 0 || setuid(*launch.uid) != 0)) {
    _exit(99);
  }
  std::vector<char*> pointers;
  for (const std::string& word : argv) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  if (chdir(launch.directory.c_str()) == 0) execvp(pointers[0], pointers.data());
  perror(pointers[0]);
  _exit(99);
}

}  // namespace

Child::Child(const Argv& argv, const Launch& launch) {
  signal(SIGPIPE, SIG_IGN);
  std::array<UniqueFd, 3> theirs;
  if (launch.terminal_columns) {
    const winsize size{.ws_row = 40, .ws_col = static_cast<uint16_t>(*launch.terminal_columns)};
    int master = -1;
    int slave = -1;
    EXPECT_EQ(openpty(&master, &slave, nullptr, nullptr, &size), 0);
    out_.Reset(master);
    in_.Reset(dup(master));
    theirs = {UniqueFd(slave), UniqueFd(dup(slave)), UniqueFd(dup(slave))};
  } else {
    theirs = {Pipe(in_, true), Pipe(out_, false), Pipe(err_, false)};
  }
  pid_ = fork();
  if (pid_ == 0) Become(argv, launch, {theirs[0].get(), theirs[1].get(), theirs[2].get()});
}

Child::~Child() {
  // The group's id is safe to use while it has members, and they are ours if they hold our pipes.
  if (outcome_.status < 0 || out_) SignalGroup(SIGKILL);
  if (outcome_.status < 0) waitpid(pid_, nullptr, 0);
}

void Child::Signal(int number) const { kill(pid_, number); }
void Child::SignalGroup(int number) const { kill(-pid_, number); }
void Child::Type(std::string_view text) const { EXPECT_TRUE(WriteAll(in_.get(), text)); }

bool Child::ReadSome() {
  std::array<pollfd, 2> watched = {{{out_.get(), POLLIN}, {err_.get(), POLLIN}}};
  if (!out_ && !err_) return false;
  if (poll(watched.data(), watched.size(), kPatienceMs) <= 0) {
    ADD_FAILURE() << "no output and no end\n" << outcome_.out << outcome_.err;
    SignalGroup(SIGKILL);
    return false;
  }
  for (size_t i = 0; i < watched.size(); ++i) {
    if (watched[i].revents == 0) continue;
    std::array<char, 1 << 16> block;
    const ssize_t size = read(watched[i].fd, block.data(), block.size());
    if (size > 0) (i == 0 ? outcome_.out : outcome_.err).append(block.data(), size);
    if (size <= 0) (i == 0 ? out_ : err_).Reset();
  }
  return true;
}

std::string Child::Await(const std::string& stream, std::string_view text) {
  do {
    const size_t start = stream.find(text);
    const size_t end =
        start == std::string::npos ? start : stream.find('\n', start + text.size() - 1);
    if (end == std::string::npos) continue;
    return stream.substr(start + text.size(), end - std::min(end, start + text.size()));
  } while (ReadSome());
  ADD_FAILURE() << "'" << text << "' never came\n" << outcome_.out << outcome_.err;
  return "";
}

int Child::AwaitExit() {
  int status = 0;
  if (outcome_.status < 0 && Eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; })) {
    outcome_.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return outcome_.status;
}

Outcome Child::Finish() {
  CloseInput();
  while (ReadSome()) continue;
  AwaitExit();
  return outcome_;
}

void SleepMs(int ms) { usleep(ms * 1000); }

bool Eventually(const std::function<bool()>& condition) {
  for (int waited = 0; waited < kPatienceMs; waited += 2) {
    if (condition()) return true;
    SleepMs(2);
  }
  return false;
}

void FailSystemCall(int number, int error) {
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(number), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    _exit(99);
  }
}

}  // namespace weft::testing
