/* Markers at each stage of a program's life. Every run fires life:constructor, life:main and, if
 * it ends normally, life:destructor. In between:
 *   fork         life:child i=0..2, each in a child of its own, which ends by _exit
 *   threads      life:tick thread=0..3 i=0..19999
 *   signals      life:work and life:handler, as often as it prints
 *   dlopen PATH  twice: plugin:constructor, plugin:call n=ROUND and plugin:destructor
 *   exec         runs itself again, with no arguments
 *   strings      life:string or life:view, for each string in strings()
 *   span         waits for a line within life:span, and then for the end of its input
 *   crash, kill  life:last_words, and then SIGSEGV or SIGKILL
 * With -DPLUGIN it is the library. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/mark.h>

#ifdef PLUGIN

__attribute__((constructor)) static void load(void) { WEFT_MARK(plugin, constructor); }
__attribute__((destructor)) static void unload(void) { WEFT_MARK(plugin, destructor); }
void call(int n) { WEFT_MARK(plugin, call, "n=%d", n); }

#else

__attribute__((constructor)) static void before(void) { WEFT_MARK(life, constructor); }
__attribute__((destructor)) static void after(void) { WEFT_MARK(life, destructor); }

static void children(void) {
  for (int i = 0; i < 3; i++) {
    if (fork() == 0) {
      WEFT_MARK(life, child, "i=%d", i);
      _exit(0);
    }
    wait(NULL);
  }
}

static void* tick(void* thread) {
  for (int i = 0; i < 20000; i++) WEFT_MARK(life, tick, "thread=%ld i=%d", (long)thread, i);
  return NULL;
}

static void threads(void) {
  pthread_t started[4];
  for (long i = 0; i < 4; i++) pthread_create(&started[i], NULL, tick, (void*)i);
  for (int i = 0; i < 4; i++) pthread_join(started[i], NULL);
}

static volatile sig_atomic_t handled;

static void handle(int number) {
  // NOLINTNEXTLINE(bugprone-signal-handler): a marker calls nothing.
  WEFT_MARK(life, handler, "i=%d text=%s", handled, number == SIGALRM ? "in the handler" : "?");
  handled++;
}

/* Most signals arrive while the marker in the loop is being written. */
static void signals(void) {
  signal(SIGALRM, handle);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
  int i = 0;
  for (; handled < 20 && i < 50000; i++) WEFT_MARK(life, work, "i=%d text=%s", i, "in the loop");
  while (handled == 0) pause();
  signal(SIGALRM, SIG_IGN);
  printf("life:work %d\nlife:handler %d\n", i, handled);
}

static void load_twice(const char* path) {
  for (int round = 0; round < 2; round++) {
    void* plugin = dlopen(path, RTLD_NOW);
    ((void (*)(int))dlsym(plugin, "call"))(round);
    dlclose(plugin);
  }
}

static void strings(void) {
  const long page = sysconf(_SC_PAGESIZE);
  char* end = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(end, 'x', page);
  end += page;
  mprotect(end, page, PROT_NONE);
  WEFT_MARK(life, string, "text=%.3s", end - 3);
  WEFT_MARK(life, string, "text=%.256s", end - 256);
  const int counts[] = {0, 5, 256, 257};
  for (int i = 0; i < 4; i++) WEFT_MARK(life, view, "text=%.*s", counts[i], end - counts[i]);
  end[-1] = 0;
  WEFT_MARK(life, view, "text=%.*s", -1, end - 3);
  WEFT_MARK(life, view, "text=%.*s after=%d", 100, end - 3, 1);
  const int lengths[] = {0, 1, 255, 256, 257, 4000};
  for (int i = 0; i < 6; i++) WEFT_MARK(life, string, "text=%s", end - 1 - lengths[i]);
  WEFT_MARK(life, string, "text=%s", "caf\xc3\xa9 \"q\" \\ \n\x1b[31m");
  WEFT_MARK(life, string, "text=%s", "bad \xff");
}

static void span(void) {
  WEFT_BEGIN(life, span);
  printf("ready %d\n", getpid());
  fflush(stdout);
  while (getchar() > '\n') continue;
  WEFT_END(life, span, "result=%d", 42);
  puts("ended");
  fflush(stdout);
  while (getchar() != EOF) continue;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  WEFT_MARK(life, main, "mode=%s", mode);
  if (strcmp(mode, "fork") == 0) children();
  if (strcmp(mode, "threads") == 0) threads();
  if (strcmp(mode, "signals") == 0) signals();
  if (strcmp(mode, "dlopen") == 0) load_twice(argv[2]);
  if (strcmp(mode, "exec") == 0) execl(argv[0], argv[0], NULL);
  if (strcmp(mode, "strings") == 0) strings();
  if (strcmp(mode, "span") == 0) span();
  if (strcmp(mode, "crash") == 0 || strcmp(mode, "kill") == 0) {
    WEFT_MARK(life, last_words, "text=%s", "goodbye");
    raise(mode[0] == 'c' ? SIGSEGV : SIGKILL);
  }
  return 0;
}

#endif
