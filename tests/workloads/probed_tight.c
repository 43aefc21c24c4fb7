// Has instructions with no room for a jump: each `ret` below is all that lies between two entries.
// It calls tight_0 to tight_4 from two threads and a child, and prints "done".
// usage: probed_tight [wait]      With "wait", it does all that for each line of its input.
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#define TIGHT(n)                                                          \
  __asm__(".globl tight_" #n "\n.type tight_" #n ", @function\ntight_" #n \
          ":\n.cfi_startproc\nret\n.cfi_endproc\n"                        \
          ".size tight_" #n ", 1\n");                                     \
  void tight_##n(long number, const char* text, const long* pointer)
#else
#define TIGHT(n)                                                                            \
  __attribute__((noinline)) void tight_##n(long number, const char* text, const long* at) { \
    __asm__ volatile("" : : "r"(number), "r"(text), "r"(at));                               \
  }                                                                                         \
  void tight_##n(long number, const char* text, const long* at)
#endif

__asm__(".text");
TIGHT(0);
TIGHT(1);
TIGHT(2);
TIGHT(3);
TIGHT(4);
TIGHT(5);

#if defined(__x86_64__)
// It is getpid. Its system call has an entry of its own, and all that a short jump could reach from
// there is other entries.
#define WALL ".rept 130\n.cfi_startproc\nret\n.cfi_endproc\n.endr\n"
__asm__(
    ".type tight_pid, @function\ntight_pid:\n.cfi_startproc\nmov $39, %eax\njmp tight_call\n"
    ".cfi_endproc\n.size tight_pid, .-tight_pid\n" WALL
    ".type tight_call, @function\ntight_call:\n.cfi_startproc\nsyscall\nret\n"
    ".cfi_endproc\n.size tight_call, 3\n" WALL);
TIGHT(6);
long tight_pid(void);
#else
#define tight_pid getpid
#endif

__attribute__((noinline)) void roomy(long number) {
  __asm__ volatile("nop; nop; nop; nop; nop" : : "r"(number));
}

static void* call_all(void* first) {
  static const long kSeven = 7;
  const long number = (long)first;
  roomy(number);
  tight_0(number, "text", &kSeven);
  tight_0(number + 1, NULL, (const long*)0xdead0000);  // NOLINT(performance-no-int-to-ptr)
  tight_1(number, "", NULL);
  tight_2(number, "", NULL);
  tight_3(number, "", NULL);
  tight_4(number, "", NULL);
  return NULL;
}

static void round_of_calls(void) {
  call_all((void*)10);
  pthread_t thread;
  pthread_create(&thread, NULL, call_all, (void*)20);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    call_all((void*)30);
    _exit(0);
  }
  wait(NULL);
  puts(tight_pid() == getpid() ? "done" : "wrong");
  fflush(stdout);
}

int main(int argc, char** argv) {
  (void)argv;
  if (argc == 1) round_of_calls();
  if (argc == 1) return 0;
  printf("ready %d\n", getpid());
  fflush(stdout);
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL;) round_of_calls();
  return 0;
}
