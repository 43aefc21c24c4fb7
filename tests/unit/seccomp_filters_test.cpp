#include "runtime/seccomp_filters.h"

#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <random>

#include "inject/cpu.h"

namespace weft {
namespace {

using Filter = std::vector<sock_filter>;

sock_filter Step(unsigned code, uint32_t k, uint8_t if_so = 0, uint8_t if_not = 0) {
  return {static_cast<uint16_t>(code), if_so, if_not, k};
}

// It lets all but getppid pass, and decides that by some arithmetic on the call.
Filter RandomFilter(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<unsigned> choices) {
    return choices.begin()[random() % choices.size()];
  };
  Filter filter = {Step(BPF_LD | BPF_ABS, 0), Step(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
                   Step(BPF_RET, SECCOMP_RET_ALLOW), Step(BPF_ST, 3), Step(BPF_LDX | BPF_IMM, 5)};
  for (int i = 0; i < 8; ++i) {
    const uint32_t small = 1 + (random() % 31);
    const unsigned source = pick({BPF_K, BPF_X});
    const std::array choices = {
        Step(BPF_LD | BPF_ABS, pick({4, 16, 20, 24})),
        Step(BPF_ALU | pick({BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR}) | source, small),
        Step(BPF_ALU | pick({BPF_LSH, BPF_RSH, BPF_DIV}), small),
        Step(BPF_ALU | BPF_NEG, 0),
        Step(BPF_MISC | pick({BPF_TAX, BPF_TXA}), 0),
        Step(pick({BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM, BPF_LD | BPF_LEN}), 3),
        Step(BPF_JMP | pick({BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET}) | source, small, 1, 0),
        Step(BPF_JMP | BPF_JA, 1)};
    filter.push_back(choices[random() % choices.size()]);
  }
  filter.insert(filter.end(),
                {Step(BPF_JMP | BPF_JSET, 1U << (random() % 4), 1, 0),
                 Step(BPF_RET, SECCOMP_RET_ALLOW), Step(BPF_RET, SECCOMP_RET_ERRNO | EIO)});
  return filter;
}

// 0 if the kernel allows the call, 1 if it does not, and 2 if it takes no filter.
int AskKernel(Filter filter, const seccomp_data& call) {
  const int child = fork();
  if (child == 0) {
    const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) _exit(2);
    _exit(syscall(call.nr, call.args[0], call.args[1]) < 0 ? 1 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WEXITSTATUS(status);
}

TEST(SeccompFilters, AgreeWithTheKernel) {
  if (AskKernel({Step(BPF_RET, SECCOMP_RET_ALLOW)}, {.nr = SYS_getppid}) != 0) {
    GTEST_SKIP() << "needs seccomp filters";
  }
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded, to be repeatable.
  int allowed = 0;
  constexpr int kRounds = 150;
  for (int round = 0; round < kRounds; ++round) {
    const Filter filter = RandomFilter(random);
    const seccomp_data call{
        SYS_getppid, AuditArchitecture(), 0, {random() * random(), random() % 32}};
    const auto filters = std::make_unique<SeccompFilters>();
    filters->Add(filter.data(), filter.size());
    ASSERT_EQ(filters->Allow(call) ? 0 : 1, AskKernel(filter, call)) << "round " << round;
    allowed += filters->Allow(call) ? 1 : 0;
  }
  EXPECT_THAT(allowed, ::testing::AllOf(::testing::Gt(20), ::testing::Lt(kRounds - 20)));
}

TEST(SeccompFilters, EachOneCanObjectAndTooManyAllowNothing) {
  const auto filters = std::make_unique<SeccompFilters>();
  const Filter lenient(BPF_MAXINSNS, Step(BPF_RET, SECCOMP_RET_LOG));
  const Filter strict = {Step(BPF_LD | BPF_ABS, 0), Step(BPF_JMP | BPF_JEQ, 7, 1, 0),
                         Step(BPF_RET, SECCOMP_RET_ALLOW), Step(BPF_RET, SECCOMP_RET_TRAP)};
  filters->Add(lenient.data(), lenient.size());
  filters->Add(strict.data(), strict.size());
  EXPECT_TRUE(filters->Allow({.nr = 6}));
  EXPECT_FALSE(filters->Allow({.nr = 7}));
  for (int i = 0; i < 8; ++i) filters->Add(lenient.data(), lenient.size());
  EXPECT_FALSE(filters->Allow({.nr = 6}));
}

}  // namespace
}  // namespace weft
