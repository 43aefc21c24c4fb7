// Programs that are hard to stop. The argument chooses one; each prints "ready PID", runs until the
// end of stdin, and then prints "sound" unless it has printed a line "fault: ...".
//   plain     only calls unusual_step, now and then
//   uring     has a thread of the kernel's, for io_uring; exits with 77 if it cannot
//   clone     has a child that shares its memory, and that calls unusual_step too
//   queue     takes real-time signals from a child, which must come in order
//   rseq      stays within a restartable sequence; exits with 77 if it cannot
//   no-tsc    has made the cycle counter fault
//   exec      replaces itself again and again
//   no-files  can open no more files
//   unload    loads the library that is named next, and maps fresh memory where that was
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#define HAS_RSEQ
#endif

static volatile sig_atomic_t ending, faults, next_value;

KEEP long unusual_step(long n) { return (n / (n | 1)) + n; }

static int goes_on(int wait_ms) { return poll(&(struct pollfd){0, POLLIN, 0}, 1, wait_ms) <= 0; }

static int step_in_child(void* unused) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (long n = 2; !ending; n += 2) faults += unusual_step(n) != n;
  return unused != NULL;
}

static void take_value(int number, siginfo_t* info, void* context) {
  faults += info->si_value.sival_int != next_value++ || number != SIGRTMIN || !context;
}

static pid_t start_sender(void) {
  sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = take_value, .sa_flags = SA_SIGINFO},
            NULL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  for (int value = 0; child == 0 && goes_on(0); usleep(20)) {
    for (int i = 0; i < 16; i++) {
      value += sigqueue(parent, SIGRTMIN, (union sigval){.sival_int = value}) == 0;
    }
  }
  if (child == 0) _exit(0);
  return child;
}

// The kernel clears the pointer to the sequence only as the thread leaves it.
static void stay_in_sequence(void) {
#ifdef HAS_RSEQ
  static struct rseq_cs sequence __attribute__((section("__rseq_cs")));
  struct rseq* area = (struct rseq*)((char*)__builtin_thread_pointer() + __rseq_offset);
#ifdef __x86_64__
  __asm__ volatile(
      "lea 1f(%%rip), %%rax; mov %%rax, 8(%2); movq $2f - 1f, 16(%2)\n"
      "lea 3f(%%rip), %%rax; mov %%rax, 24(%2); mov $1000000, %%ecx; mov %2, 8(%1)\n"
      "1: cmpq $0, 8(%1); je 4f; dec %%ecx; jnz 1b\n"
      "2: jmp 3f\n"
      "4: incl %0; jmp 3f\n"
      ".byte 0x0f, 0xb9, 0x3d; .long %c3\n"
      "3: movq $0, 8(%1)"
      : "+m"(faults)
      : "r"(area), "r"(&sequence), "i"(RSEQ_SIG)
      : "rax", "rcx", "memory");
#else
  __asm__ volatile(
      "adr x9, 1f; str x9, [%2, 8]; mov x9, 2f - 1f; str x9, [%2, 16]\n"
      "adr x9, 3f; str x9, [%2, 24]; mov x10, 0x100000; str %2, [%1, 8]\n"
      "1: ldr x9, [%1, 8]; cbz x9, 4f; subs x10, x10, 1; b.ne 1b\n"
      "2: b 3f\n"
      "4: mov w9, 1; str w9, %0; b 3f\n"
      ".inst %c3\n"
      "3: str xzr, [%1, 8]"
      : "+Q"(faults)
      : "r"(area), "r"(&sequence), "i"((long)RSEQ_SIG)
      : "x9", "x10", "cc", "memory");
#endif
  if (__rseq_size != 0) return;
#endif
  exit(77);
}

static void load_and_reuse(const char* path) {
  enum { kSize = 3 * 4096 };
  struct link_map* library = dlopen(path, RTLD_NOW);
  void* place = (void*)library->l_addr;  // NOLINT(performance-no-int-to-ptr)
  usleep(100);
  dlclose(library);
  volatile char* fresh = mmap(place, kSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  usleep(10);
  for (int i = 0; i < kSize; i += 16) faults += fresh[i] != 0;
  munmap((void*)fresh, kSize);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  const int is_rseq = !strcmp(mode, "rseq");
  const int is_unload = !strcmp(mode, "unload");
  pid_t child = 0;
  if (!strcmp(mode, "clone")) {
    static char stack[1 << 16] __attribute__((aligned(16)));
    child = clone(step_in_child, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
  }
  if (!strcmp(mode, "queue")) child = start_sender();
  if (!strcmp(mode, "no-tsc")) prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
  const long ring =
      strcmp(mode, "uring") != 0
          ? 0
          : syscall(SYS_io_uring_setup, 8, &(struct io_uring_params){.flags = IORING_SETUP_SQPOLL});
  if (!strcmp(mode, "no-files")) setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
  if (argc < 3 || is_unload) printf("ready %d\n", getpid());
  fflush(stdout);

  while (goes_on(is_rseq || is_unload ? 0 : 3)) {
    faults += unusual_step(argc * 2L) != argc * 2L;
    if (is_unload) load_and_reuse(argv[2]);
    if (is_rseq) stay_in_sequence();
    if (!strcmp(mode, "exec")) execl(argv[0], argv[0], mode, "again", NULL);
  }
  ending = 1;
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0) {
  }
  if (faults || status) printf("fault: %d wrong, and a child's status of %d\n", faults, status);
  puts("sound");
  return ring < 0 ? 77 : 0;
}
