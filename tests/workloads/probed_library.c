// With -DLIBRARY, a library whose variable its program takes over by a copy relocation. Without, a
// program that is linked to it, or with -DLOADS one that loads it twice.
#include <dlfcn.h>

#ifdef LIBRARY
int shared_level = 1;

int raise_level(int step) {
  shared_level += step;
  return shared_level;  // in_library
}
#elif defined(LOADS)
int main(int argc, char** argv) {
  for (int i = 0; i < argc; ++i) {
    void* library = dlopen(argv[1], RTLD_NOW);
    ((int (*)(int))dlsym(library, "raise_level"))(10 + i);
    dlclose(library);
  }
  return 0;
}
#else
extern int shared_level;
int raise_level(int step);

int main(void) {
  shared_level = 40;
  return raise_level(2) == 42 ? 0 : 1;
}
#endif
