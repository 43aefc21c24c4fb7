// Control flow that a patcher can get wrong. run(n) goes through all of it.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, visibility("hidden")))

static volatile long sink;
static long (*volatile next_step)(long);

KEEP void empty(void) { __asm__ volatile(""); }
KEEP long tiny(long x) { return x + sink; }
KEEP long twice(long x) { return tiny(tiny(x)); }
KEEP __attribute__((cold)) long rare(long x) { return sink += x; }

KEEP long leaf_switch(long x) {
  switch (x % 9) {
    case 0: return sink;
    case 1: sink++;  // falls through
    case 2: return x * sink;
    case 3: return tiny(x);
    case 4: return next_step(x);
    case 5: sink ^= x;  // falls through
    case 6: sink += 3; break;
    case 7: return -x;
  }
  return 1;
}

KEEP long framed_switch(long x) {
  long total = 0;
  for (long i = 0; i < 8; i++) {
    switch ((x + i) & 7) {
      case 0: total += tiny(i); break;
      case 1: empty();  // falls through
      case 2: empty();  // falls through
      case 3: total++; break;
      case 4: total += rare(i); break;
      case 5: total *= 3; break;
      case 6: continue;
      default: total -= twice(x);
    }
    sink += total & 1;
  }
  return total > 40 ? next_step(total) : total;
}

KEEP long switch_with_holes(long x) {
  switch (x) {
    case 1: return sink + 1;
    case 2: return sink * 5;
    case 4: return sink - x;
    case 5: return tiny(3);
    case 7: return sink << 2;
    case 8: return sink++;
    default: __builtin_unreachable();
  }
}

KEEP long interpret(const unsigned char* code) {
  static const void* const steps[] = {&&add, &&add_twice, &&negate, &&stop};
  long value = 0;
  goto* steps[*code++];
add_twice:
  value += sink;
add:
  value++;
  goto* steps[*code++];
negate:
  value = -value;
  goto* steps[*code++];
stop:
  return value + sink;
}

KEEP long threaded(long x) {
  const void* volatile program[] = {&&call, x & 1 ? &&count : &&call, &&done};
  const void* volatile* at = program;
  goto** at++;
call:
  x = tiny(x);
count:
  x++;
  goto** at++;
done:
  return x;
}

KEEP long label_arithmetic(long x) {
  static const int distances[] = {&&first - &&first, &&second - &&first, &&third - &&first};
  goto*(&&first + distances[x % 3]);
first:
  sink++;
second:
  sink++;
third:
  return sink;
}

KEEP long with_cold_part(long x) {
  long kept = tiny(x);
  if (x % 5 == 0) {
    kept += rare(x);
    if (x % 10 == 0) return rare(kept);
  }
  return twice(kept) + kept;
}

KEEP long frameless_with_cold_part(long x) {
  if (x < 0) abort();
  return x % 7 == 0 ? rare(x) + 1 : x;
}

KEEP long maybe_tail(long x) { return x & 1 ? tiny(x) : x; }

KEEP long spin(volatile long* counter) {
  while (--*counter > 0) continue;
  return *counter;
}

KEEP long descend(long depth) { return depth <= 0 ? sink : descend(depth - 1) ^ tiny(depth); }

static int compare(const void* a, const void* b) { return *(const char*)a - *(const char*)b; }

KEEP long use_imports(long x) {
  char text[] = "31415";
  getpid();
  getppid();
  qsort(text, 5, 1, compare);
  for (long i = 0; i < (x & 3); i++) sink += strtol(text + i, 0, 10);
  return sink;
}

KEEP long tail_import(const char* text) { return strtol(text, 0, 16); }

long run(long n) {
  static const unsigned char code[] = {0, 1, 2, 0, 1, 3};
  static const long cases[] = {1, 2, 4, 5, 7, 8};
  unsigned long total = 0;
  sink = 0;
  next_step = twice;
  for (long x = 0; x < n; x++) {
    volatile long counter = 3;
    total = total * 31 + leaf_switch(x);
    total += framed_switch(x);
    total += switch_with_holes(cases[x % 6]);
    total += interpret(code + x % 5);
    total += threaded(x);
    total += label_arithmetic(x);
    total += with_cold_part(x);
    total += frameless_with_cold_part(x);
    total += maybe_tail(x);
    total += spin(&counter);
    total += descend(x & 3);
    total += use_imports(x);
    total += tail_import(&"abcd"[x & 3]);
    sink &= 0xffff;
  }
  return (long)total;
}

int main(void) { return run(20) == 0; }
