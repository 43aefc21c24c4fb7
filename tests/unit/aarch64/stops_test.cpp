// A child is stopped, is perhaps made to call the kernel, and says by its status what it saw.
#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>

#include "base/files.h"
#include "base/mapping.h"
#include "inject/process_stop.h"
#include "inject/remote_caller.h"
#include "runtime/private_state.h"
#include "support/child.h"

// Sets the stage to 1, holds scalable vectors until it is 2, and gives zero if they are still the
// same.
extern "C" long TestHoldVectors(std::atomic<int>* stage);

asm(R"(
.pushsection .text
.arch_extension sve
.globl TestHoldVectors
TestHoldVectors:
  index z1.b, #1, #1
  ptrue p1.b
  mov x7, #77
  mov w1, #1
  str w1, [x0]
1:
  ldr w1, [x0]
  tbz w1, #1, 1b
  index z2.b, #1, #1
  cmpeq p2.b, p1/z, z1.b, z2.b
  cntp x0, p1, p2.b
  decb x0
  sub x7, x7, #77
  orr x0, x0, x7
  ret
.popsection
)");

namespace weft::testing {
namespace {

// As if weft had died: these never put anything back.
auto& vanished = *new std::vector<std::unique_ptr<RemoteCaller>>;

enum class Visit : uint8_t { kOnlyStop, kCall, kCallAndVanish };

class ArmStops : public ::testing::TestWithParam<Visit> {
 protected:
  void TearDown() override {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // It has a handler for SIGUSR1 that restarts nothing, and blocks SIGUSR2.
  void Start(const std::function<bool()>& is_sound) {
    pid_ = fork();
    if (pid_ != 0) return;
    struct sigaction action{};
    action.sa_handler = [](int) {};
    sigaction(SIGUSR1, &action, nullptr);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    alarm(60);
    const bool sound = is_sound();
    sigprocmask(SIG_SETMASK, nullptr, &blocked);
    _exit(sound && sigismember(&blocked, SIGUSR2) == 1 && sigismember(&blocked, SIGUSR1) == 0 ? 0
                                                                                              : 1);
  }

  void AwaitCall(int number) const {
    const std::string start = fmt::format("{} ", number);
    const std::string path = fmt::format("/proc/{}/syscall", pid_);
    ASSERT_TRUE(Eventually([&] { return ReadFile(path).value_or("").starts_with(start); }));
  }

  void Stop(int signal_meanwhile = 0) const {
    const ProcessMemory memory = ProcessMemory::Open(pid_).value();
    std::vector<StopTime> stops;
    const Status status = WhileStopped(pid_, stops, [&](StoppedThreads& threads) -> Status {
      kill(pid_, signal_meanwhile);
      if (GetParam() == Visit::kOnlyStop) return Ok();
      WEFT_ASSIGN(auto caller, RemoteCaller::Create(*threads.front().tracee, memory, nullptr));
      EXPECT_EQ(caller->Call("getpid", {SYS_getpid}).value_or(0), pid_);
      if (GetParam() == Visit::kCallAndVanish) {
        threads.front().tracee->waits() = {};
        vanished.push_back(std::move(caller));
      }
      return Ok();
    });
    ASSERT_EQ(status, Ok());
  }

  int End() {
    int status = -1;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

  // Until the pipe has a byte.
  static int WaitInEpoll(int readable) {
    const int set = epoll_create1(0);
    epoll_event event{.events = EPOLLIN};
    epoll_ctl(set, EPOLL_CTL_ADD, readable, &event);
    return epoll_wait(set, &event, 1, -1);
  }

  struct Pipe {
    Pipe() { EXPECT_EQ(pipe(ends.data()), 0); }
    Pipe(const Pipe&) = delete;
    ~Pipe() { std::ranges::for_each(ends, close); }
    std::array<int, 2> ends{};
  } channel;

 private:
  int pid_ = 0;
};

constexpr std::array kVisitNames = {"OnlyStop", "Call", "CallAndVanish"};
INSTANTIATE_TEST_SUITE_P(With, ArmStops,
                         ::testing::Values(Visit::kOnlyStop, Visit::kCall, Visit::kCallAndVanish),
                         [](const auto& one) { return kVisitNames[one.index]; });

TEST_P(ArmStops, ScalableVectorsAreKept) {
  if ((CpuExtensions() & kScalableVectors) == 0) GTEST_SKIP() << "no SVE here";
  const Mapping shared = Mapping::Shared(-1, sizeof(int));
  auto& stage = *static_cast<std::atomic<int>*>(shared.data());
  Start([&] { return TestHoldVectors(&stage) == 0; });
  ASSERT_TRUE(Eventually([&] { return stage == 1; }));
  Stop();
  stage = 2;
  EXPECT_EQ(End(), 0);
}

TEST_P(ArmStops, WaitThatAStopMakesFailGoesOnWithItsFirstArgument) {
  Start([&] { return WaitInEpoll(channel.ends[0]) == 1; });
  for (int i = 0; i < 3; ++i) {
    AwaitCall(SYS_epoll_pwait);
    Stop();
  }
  EXPECT_EQ(write(channel.ends[1], "x", 1), 1);
  EXPECT_EQ(End(), 0);
}

TEST_P(ArmStops, SignalDuringTheStopStillInterruptsAWait) {
  if (GetParam() == Visit::kCallAndVanish) GTEST_SKIP() << "it takes a live recorder";
  Start([&] { return WaitInEpoll(channel.ends[0]) == -1 && errno == EINTR; });
  AwaitCall(SYS_epoll_pwait);
  Stop(SIGUSR1);
  EXPECT_EQ(End(), 0);

  Start([&] {
    char byte = 0;
    return read(channel.ends[0], &byte, 1) == -1 && errno == EINTR;
  });
  AwaitCall(SYS_read);
  Stop(SIGUSR1);
  EXPECT_EQ(End(), 0);
}

TEST_P(ArmStops, SleepGoesOnToTheSameEnd) {
  Start([] { return sleep(1000) == 0; });
  AwaitCall(SYS_clock_nanosleep);
  Stop();
  AwaitCall(GetParam() == Visit::kCallAndVanish ? SYS_clock_nanosleep : SYS_restart_syscall);
}

}  // namespace
}  // namespace weft::testing
