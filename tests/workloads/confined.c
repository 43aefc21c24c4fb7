// Confines itself in the way that argv[1] names, and calls confined_work before and after.
//   seccomp [N]       kills on every call but write and exit_group, then works N times
//   seccomp-threads   kills on the calls that a tracer is likely to add, then starts threads
//   seccomp-exec P... kills on memfd_create, and execs P
//   lenient-exec P... kills on getpgid, and execs P
//   clockless-exec P... kills on clock_gettime, and execs P
//   orphan-exec P...  kills on prctl, and execs P in a child once that is an orphan
//   strict            enters strict seccomp
//   chroot DIR LIB    loads LIB's plugin_alpha from inside DIR
//   uid LIB P...      becomes nobody, loads LIB's plugin_alpha, and execs P
//   orphan LIB P...   in a child, once that is an orphan, loads LIB's plugin_alpha and execs P
//   undumpable LIB    forbids dumps, and loads LIB's plugin_alpha
//   namespace P...    works in a child in a new pid namespace, which execs P
//   siblings P...     in two new pid namespaces: one child waits, while the other execs P
//   library LIB       has LIB's confine() confine it
//   lock              locks all of its memory
//   gs                sets the %gs base
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long works;
KEEP void confined_work(void) { __atomic_fetch_add(&works, 1, __ATOMIC_RELAXED); }

static void work(long times) {
  while (times-- > 0) confined_work();
}

static void report(void) {
  char line[64];
  const int size = snprintf(line, sizeof line, "calls confined_work %ld\n", works);
  if (write(1, line, size) != size) _exit(1);
  works = 0;
}

static void filter(const int* numbers, int count, unsigned listed, unsigned others) {
  struct sock_filter code[32] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  for (int i = 0; i < count; i++) {
    code[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers[i], count - i, 0);
  }
  code[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
  code[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
  const struct sock_fprog program = {count + 3, code};
  // The first two are how libraries ask whether there are filters at all.
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) == 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0) {
    _exit(2);
  }
}

static void forbid(const int* numbers, int count) {
  filter(numbers, count, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

static void* work_in_thread(void* unused) {
  work(1000);
  return unused;
}

static void work_in_threads(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work_in_thread, NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void use_plugin(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  void (*plugin)(long*) = library ? (void (*)(long*))dlsym(library, "plugin_alpha") : NULL;
  if (!plugin) _exit(3);
  long count = 0;
  while (count < 70) plugin(&count);
  printf("calls plugin_alpha %ld\n", count), fflush(stdout);
}

static void exec(char** argv) {
  report();
  execv(argv[0], argv);
  _exit(4);
}

static void become_orphan(void) {
  report();
  const int parent = getpid();
  if (fork() != 0) _exit(0);
  while (getppid() == parent) usleep(1000);
}

static void work_in_namespace(char** argv) {
  report();
  if (unshare(CLONE_NEWPID) != 0) _exit(5);
  const int child = fork();
  if (child == 0) {
    work(500);
    usleep(100000);
    work(500);
    exec(argv);
  }
  int status = 1;
  waitpid(child, &status, 0);
  _exit(status != 0);
}

static void work_in_sibling_namespaces(char** argv) {
  report();
  int ready[2];
  char byte = 0;
  if (pipe(ready) != 0) _exit(5);
  const long waiter = syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
  if (waiter == 0) {
    work(10), report();
    if (write(ready[1], "", 1) == 1) pause();
    _exit(1);
  }
  if (waiter < 0 || read(ready[0], &byte, 1) != 1) _exit(5);
  usleep(100000);
  const long runner = syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
  if (runner == 0) exec(argv);
  int status = 1;
  waitpid((int)runner, &status, 0);
  kill((int)waiter, SIGKILL);
  _exit(status != 0);
}

static void confine_by_library(const char* path) {
  int (*confine)(void (*)(long)) =
      (int (*)(void (*)(long)))dlsym(dlopen(path, RTLD_NOW), "confine");
  report();
  _exit(confine(work));
}

static void confine_by_seccomp(const char* how, int argc, char** argv) {
  if (!strcmp(how, "seccomp")) {
    filter((int[]){SYS_write, SYS_exit_group}, 2, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    work(argc > 2 ? atol(argv[2]) : 0);
  } else if (!strcmp(how, "seccomp-threads")) {
    forbid((int[]){SYS_gettid, SYS_getpid, SYS_getpgid, SYS_prctl, SYS_mremap}, 5);
    work_in_threads();
  } else if (!strcmp(how, "seccomp-exec") || !strcmp(how, "lenient-exec")) {
    forbid((int[]){how[0] == 's' ? SYS_memfd_create : SYS_getpgid}, 1);
    exec(argv + 2);
  } else if (!strcmp(how, "clockless-exec")) {
    forbid((int[]){SYS_clock_gettime}, 1);
    exec(argv + 2);
  } else if (!strcmp(how, "orphan-exec")) {
    forbid((int[]){SYS_prctl}, 1);
    become_orphan();
    exec(argv + 2);
  } else if (!strcmp(how, "strict")) {
    report();
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) _exit(2);
    work(100);
    syscall(SYS_exit, 0);
  }
}

int main(int argc, char** argv) {
  const char* how = argc > 1 ? argv[1] : "";
  work(100);
  if (!strcmp(how, "chroot")) {
    if (chroot(argv[2]) != 0 || chdir("/") != 0) return 5;
    use_plugin(argv[3]);
  } else if (!strcmp(how, "uid")) {
    if (setgid(65534) != 0 || setuid(65534) != 0) return 5;
    use_plugin(argv[2]);
    work_in_threads();
    exec(argv + 3);
  } else if (!strcmp(how, "orphan")) {
    become_orphan();
    use_plugin(argv[2]);
    exec(argv + 3);
  } else if (!strcmp(how, "undumpable")) {
    prctl(PR_SET_DUMPABLE, 0);
    use_plugin(argv[2]);
  } else if (!strcmp(how, "namespace")) {
    work_in_namespace(argv + 2);
  } else if (!strcmp(how, "siblings")) {
    work_in_sibling_namespaces(argv + 2);
  } else if (!strcmp(how, "library")) {
    confine_by_library(argv[2]);
  } else if (!strcmp(how, "lock")) {
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) return 6;
#ifdef __x86_64__
  } else if (!strcmp(how, "gs")) {
    report();
    syscall(SYS_arch_prctl, 0x1001 /* ARCH_SET_GS */, 0);
    work(100);
    return 0;
#endif
  } else {
    confine_by_seccomp(how, argc, argv);
  }
  work(100);
  report();
  return 0;
}
