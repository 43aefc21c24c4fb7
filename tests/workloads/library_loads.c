// Loads and unloads the libraries argv[2] and argv[3], which are this file built with -DLIBRARY, in
// the way that argv[1] names: loop, threads, namespaces, nested, forked or failing.
// Each library states its own calls as it is unloaded, which is in no fixed order.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

#include "counted.h"

#ifdef LIBRARY

#pragma GCC visibility push(hidden)
COUNTED_LEAF(load_helper)

COUNTED(int, load_variant)(int x) {
  COUNT(load_variant);
  return x + 1;
}

// The loader calls this while it relocates, before any constructor. It has two names.
COUNTED(void*, load_resolver)(void) {
  COUNT(load_resolver);
  return load_variant;
}

static int load_chosen(int) __attribute__((ifunc("load_resolver")));

__attribute__((constructor)) KEEP void load_constructor(void) {
  load_helper();
  const char* inner = getenv("LOAD_NEXT");
  if (inner == 0) return;
  unsetenv("LOAD_NEXT");
  REQUIRE(dlopen(inner, RTLD_NOW) != 0);
}

static long load_entry_calls;

__attribute__((destructor)) KEEP void load_destructor(void) {
  load_helper();
  dprintf(2, "calls load_constructor 1\ncalls load_destructor 1\n");
  STATE_VARYING(load_helper);
  dprintf(2, "resolved %ld\n", CALLS(load_resolver));
  STATE_VARYING(load_variant);
  STATE_VARYING(load_entry);
}
#pragma GCC visibility pop

KEEP int load_entry(int x) {
  static __thread int in_this_thread;
  COUNT(load_entry);
  in_this_thread++;
  __asm__ volatile("" : : "m"(in_this_thread));
  return load_chosen(x) * 2;
}

#else

static char** libraries;

COUNTED(void*, load_use)(void* handle) {
  COUNT(load_use);
  REQUIRE(handle != 0);
  int (*entry)(int) = dlsym(handle, "load_entry");
  for (int i = 0; i < 100; i++) REQUIRE(entry(i) == 2 * i + 2);
  return handle;
}

static void* cycle(void* unused) {
  for (int i = 0; i < 30; i++) dlclose(load_use(dlopen(libraries[i % 2], RTLD_LAZY)));
  return unused;
}

static void cycle_in_threads(void) {
  pthread_t ids[4];
  for (int i = 0; i < 4; i++) REQUIRE(pthread_create(&ids[i], 0, cycle, 0) == 0);
  for (int i = 0; i < 4; i++) pthread_join(ids[i], 0);
}

static void use_namespaces(void) {
  void* handles[3];
  for (int i = 0; i < 3; i++) handles[i] = load_use(dlmopen(LM_ID_NEWLM, libraries[0], RTLD_NOW));
  dlclose(load_use(dlopen(libraries[0], RTLD_NOW)));
  for (int i = 0; i < 3; i++) dlclose(load_use(handles[i]));
}

// Parent and child put different libraries at one address.
static void cycle_in_both(void) {
  const pid_t pid = fork();
  if (pid == 0) libraries[0] = libraries[1];
  cycle(0);
  if (pid == 0) {
    STATE(load_use);
    _exit(0);
  }
  int status;
  REQUIRE(waitpid(pid, &status, 0) == pid && status == 0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  const char* mode = argv[1];
  libraries = argv + 2;
  if (!strcmp(mode, "loop")) cycle(0);
  if (!strcmp(mode, "threads")) cycle_in_threads();
  if (!strcmp(mode, "namespaces")) use_namespaces();
  if (!strcmp(mode, "forked")) cycle_in_both();
  if (!strcmp(mode, "nested")) setenv("LOAD_NEXT", libraries[1], 1);
  if (!strcmp(mode, "failing")) {
    // This one is mapped, and unmapped again when a symbol is found missing.
    for (int i = 0; i < 5; i++) REQUIRE(dlopen(libraries[1], RTLD_NOW) == 0);
    puts(strrchr(dlerror(), ':'));
  }
  load_use(dlopen(libraries[0], RTLD_NOW));
  STATE(load_use);
  return 0;
}

#endif
