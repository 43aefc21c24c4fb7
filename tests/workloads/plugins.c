// plugins A.so B.so [COPY.so]: runs A, unloads it, and runs B at the same address. With a third
// name, each is first copied over that one file, in place. Build the two with -DPLUGIN=NAME.
// Truth: 0.2 s in burn_alpha and then 0.1 s in burn_omega.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

#ifdef PLUGIN
KEEP void PLUGIN(double seconds) { BURN(seconds); }
#else

static const char* copy(const char* from, const char* to) {
  FILE *in = fopen(from, "rb"), *out = fopen(to, "wb");
  if (!in || !out) exit(1);
  for (int byte; (byte = getc(in)) != EOF;) putc(byte, out);
  fclose(in), fclose(out);
  return to;
}

KEEP void* run_plugin(const char* path, const char* name, double seconds) {
  void* handle = dlopen(path, RTLD_NOW);
  void* function = handle ? dlsym(handle, name) : 0;
  if (!function) exit(1);
  ((void (*)(double))function)(seconds);
  dlclose(handle);
  return function;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  void* alpha = run_plugin(argc > 3 ? copy(argv[1], argv[3]) : argv[1], "burn_alpha", 0.2);
  void* omega = run_plugin(argc > 3 ? copy(argv[2], argv[3]) : argv[2], "burn_omega", 0.1);
  printf("same address: %s\n", alpha == omega ? "yes" : "no");
  return 0;
}
#endif
