// Puts probes in harm's way. usage: probed_hazards MODE
//   unmap    another thread maps and unmaps the page that `look` is given, 20,000 looks long
//   edge     strings and structs end at, or run into, a page that is not mapped
//   tags     under AArch64's memory tagging, a string runs into another tag
//   signals  a timer's handler calls `look` too; it prints how many calls there were
//   confined `look` runs under a filter that kills for process_vm_readv
//   deep     `descend` recurses 300 deep, and forgets its argument on the way
//   guard    `look` runs before and after the global `guarded` is protected
//   stack    `look` runs on a signal stack; it prints how much of that was used
//   abandon  likewise, after a timer's handler has left 2,000 loops of looks by longjmp
//   wait     it obeys lines from its input, with `serve` open all the while
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define OUT_OF_LINE __attribute__((noinline))

struct item {
  long id;
  long amount;
  const char* name;
};

static atomic_long looks;
static atomic_bool is_done;
static size_t page;

#ifdef __x86_64__
#define VECTOR "x"
#else
#define VECTOR "w"
#endif

OUT_OF_LINE void look(const struct item* item, const char* text, double real) {
  __asm__ volatile("" : : "r"(item), "r"(text), VECTOR(real) : "memory");
  ++looks;
}

OUT_OF_LINE long pass_on(long value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

OUT_OF_LINE long descend(long level) {  // NOLINT(misc-no-recursion)
  if (level == 300) return 0;
  const long below = descend(level + 1);
  return pass_on(below) + 1;  // after_descent
}

static char* map_pages(void* at, size_t count) {
  return mmap(at, count * page, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | (at != NULL ? MAP_FIXED : 0), -1, 0);
}

static void* flicker(void* at) {
  while (!is_done) {
    mprotect(at, page, PROT_NONE);
    mprotect(at, page, PROT_READ);
  }
  return NULL;
}

static void unmap(void) {
  struct item* item = (struct item*)map_pages(NULL, 1);
  *item = (struct item){7, 250, NULL};
  pthread_t thread;
  pthread_create(&thread, NULL, flicker, item);
  for (int i = 0; i < 20000; ++i) look(item, (const char*)item, 0);
  is_done = 1;
  pthread_join(thread, NULL);
}

static void edge(void) {
  char* end = map_pages(NULL, 2) + page;
  mprotect(end, page, PROT_NONE);
  memset(end - page, 'x', page);
  look(NULL, end - 3, -0.0);
  look(NULL, end - 1000, NAN);
  memcpy(end - 8, "\x05\0\0\0end", 8);
  look((const struct item*)(end - 8), end - 4, 2.5);
  look(NULL, "", -1e300);
}

static void confined(void) {
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
}

#ifdef __aarch64__
static char* tagged(char* at, unsigned long tag) {
  char* pointer = (char*)((unsigned long)at | tag << 56);  // NOLINT(performance-no-int-to-ptr)
  __asm__ volatile(".arch armv8.5-a+memtag\nstg %0, [%0]" : : "r"(pointer) : "memory");
  return pointer;
}

static void tags(void) {
  if (prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC, 0, 0, 0) != 0) return;
  char* block =
      mmap(NULL, page, PROT_READ | PROT_WRITE | PROT_MTE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* unended = memset(tagged(block, 3), 'x', 16);
  memcpy(tagged(block + 16, 5), "next", 5);
  confined();  // so that weft reads by itself
  look(NULL, unended, 0);
  unsigned long are_unchecked = 0;
  __asm__ volatile("mrs %0, s3_3_c4_c2_7" : "=r"(are_unchecked));
  puts(are_unchecked ? "tags are unchecked" : "tags are checked");
}
#else
static void tags(void) {}
#endif

OUT_OF_LINE static void on_alarm(int number) {
  look(&(struct item){number, 0, "handler"}, "handler", 0);
}

// On a slow machine the handler takes longer than the interval, and nothing else would run.
static void on_timer(int number) {
  static int count;
  on_alarm(number);
  if (++count == 5000) alarm(0);
}

static void signals(void) {
  signal(SIGALRM, on_timer);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  for (long i = 0; i < 20000; ++i) look(&(struct item){i, 0, "main"}, "main", 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

_Alignas(65536) long guarded[8192] = {0, 9};

static void guard(void) {
  look(NULL, "", 0);
  mprotect(guarded, sizeof guarded, PROT_NONE);
  look(NULL, "", 0);
}

static void on_own_stack(void) {
  static char bytes[65536];
  on_alarm(0);  // a thread's first event sets up its ring
  memset(bytes, 'x', sizeof bytes);
  sigaltstack(&(stack_t){.ss_sp = bytes, .ss_size = sizeof bytes}, NULL);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGALRM);
  printf("used %zu\n", sizeof bytes - strspn(bytes, "x"));
}

static sigjmp_buf out_of_handler;

static void leave_handler(int number) { siglongjmp(out_of_handler, number); }

static void abandon(void) {
  signal(SIGALRM, leave_handler);
  for (volatile int i = 0; i < 2000; ++i) {
    if (sigsetjmp(out_of_handler, 1) != 0) continue;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 50}}, NULL);
    for (;;) look(&(struct item){i, 0, "main"}, "main", 0);
  }
  on_own_stack();
}

OUT_OF_LINE long serve(long forgotten) {
  const long first = pass_on(forgotten);
  char line[16];
  for (int done = 1; fgets(line, sizeof line, stdin) != NULL; ++done) {
    look(&(struct item){done, 0, "served"}, line, 0);  // in_serve
    printf("done %d\n", done);
    fflush(stdout);
  }
  return first;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  page = getpagesize();
  if (strcmp(mode, "unmap") == 0) unmap();
  if (strcmp(mode, "tags") == 0) tags();
  if (strcmp(mode, "guard") == 0) guard();
  if (strcmp(mode, "stack") == 0) on_own_stack();
  if (strcmp(mode, "abandon") == 0) abandon();
  if (strcmp(mode, "signals") == 0) signals();
  if (strcmp(mode, "confined") == 0) confined();
  if (strcmp(mode, "confined") == 0 && argc > 2) execv(argv[2], argv + 2);
  if (strcmp(mode, "edge") == 0 || strcmp(mode, "confined") == 0) edge();
  if (strcmp(mode, "deep") == 0) pass_on(descend(argc - 2));
  if (strcmp(mode, "wait") == 0) {
    printf("ready %d\n", getpid());
    fflush(stdout);
    pass_on(serve(argc));
  }
  printf("looks %ld\n", (long)looks);
  return 0;
}
