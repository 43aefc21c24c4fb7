// Keeps its variables in every kind of place that DWARF can describe, for comparing probes with
// gdb. Each is set where it is declared.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OUT_OF_LINE __attribute__((noinline))

// The stores are done by the end of the line, and not put off.
#define ALIGNED_TABLE(name, first)                         \
  _Alignas(64) int name[8] = {first, 1, 2, 3, 4, 5, 6, 7}; \
  __asm__ volatile("" : : "r"(name) : "memory")

enum state { kIdle = -1, kBusy = 3, kDone = 200 };

struct pair {
  int32_t low;
  int64_t high;
};

struct vector {
  float x;
  float y;
  double z;
};

struct flags {
  unsigned on : 1;
  signed level : 4;
  uint64_t wide : 40;
  enum state state;
};

struct node {
  const char* name;
  struct node* next;
  uint16_t counts[3];
};

static volatile long sink;

OUT_OF_LINE long consume(long value) {
  sink = value;
  return sink + 1;
}

static inline int clamp(int value, int least, int most) {
  int above = value - least;
  if (above < 0) return least;
  bool over = value > most;
  return over ? most : value;
}

static inline void bump(int* counter, int by) {
  *counter += by;
  sink = *counter;
}

OUT_OF_LINE long computed(int a, unsigned b, signed char c) {
  int sum = a + (int)b;
  int doubled = 2 * a;
  unsigned shifted = b >> 3;
  long negative = -(long)a * 7;
  int larger = a > c ? a : c;
  int rest = a % 5;
  const int constant = -42;
  sink = a;
  sink = b + c;
  (void)sum, (void)doubled, (void)shifted, (void)negative, (void)larger, (void)rest, (void)constant;
  return consume(c);
}

OUT_OF_LINE double reals(double a, float b, int n) {
  double product = a * b;
  float half = b / 2;
  double converted = n;
  const double pi = 3.25;
  long double wide = a;
  sink = (long)a;
  sink = (long)(b + (float)n);
  (void)product, (void)half, (void)converted, (void)pi;
  return (double)wide + (double)consume(n);
}

OUT_OF_LINE long pieces(struct pair given, struct vector direction) {
  struct pair local = {given.low + 1, given.high - 1};
  int small[3] = {given.low, 7, -9};
  sink = local.low + small[0];
  local.high += consume(local.high);
  sink = (long)(direction.x + direction.y + direction.z);
  return local.high + small[2];
}

OUT_OF_LINE int fields(struct flags flags, enum state state, __int128 huge) {
  flags.level = -5;
  sink = flags.on + flags.level + (long)flags.wide;
  enum state next = state == kBusy ? kDone : kIdle;
  sink = next + (long)(huge >> 64);
  return flags.state + next;
}

OUT_OF_LINE size_t walk(const struct node* list) {
  size_t length = 0;
  int steps = 0;
  for (const struct node* at = list; at != NULL; at = at->next) {
    const char* name = at->name;
    length += strlen(name) + at->counts[steps];
    bump(&steps, 1);
  }
  return length + steps;
}

OUT_OF_LINE long many(long a, long b, long c, long d, long e, long f, long g, short h, double i) {
  long first = consume(a + b);
  long second = consume(c + d + first);
  long third = consume(e + f + second);
  return first + second + third + g + h + (long)i;
}

OUT_OF_LINE int recurse(int depth, int carried) {  // NOLINT(misc-no-recursion)
  static int deepest = 0;
  if (depth > deepest) deepest = depth;
  int inner = depth == 4 ? carried : recurse(depth + 1, carried * 2);
  sink = inner;
  return inner + 1;
}

OUT_OF_LINE int choose(int which, int value) {
  int result = 0;
  switch (which) {
    case 0: result = clamp(value, 0, 10); break;
    case 1: {
      int value_squared = value * value;
      result = (int)consume(value_squared);
      break;
    }
    case 2: result = clamp(-value, -3, 3); break;
    case 3: result = (int)consume(value) * 3; break;
    case 4: result = value ^ 0x55; break;
    default: result = -1;
  }
  sink = result;
  return result;
}

OUT_OF_LINE int aligned(int count) {
  ALIGNED_TABLE(table, count);
  char* scratch = memcpy(__builtin_alloca(count + 16), "on the stack", 13);
  __asm__ volatile("" : : "r"(table), "r"(scratch) : "memory");
  return table[count & 7] + scratch[1];
}

int main(int argc, char** argv) {
  struct node tail = {"tail", NULL, {4, 5, 6}};
  struct node head = {"head", &tail, {1, 2, 3}};
  long total = argv != NULL;
  for (int i = 0; i < 6 * argc; ++i) {
    total += computed(i - 3, 100U * i, (signed char)(-i));
    total += (long)reals(i + 0.5, 1.5F * (float)i, -i);
    total += choose(i, 7 - (4 * i));
  }
  total += pieces((struct pair){argc, -5000000000}, (struct vector){1.5F, -2.5F, 8.125});
  total +=
      fields((struct flags){1, 2, 0xfedcba9876, kDone}, kBusy, (__int128)-argc * INT64_MAX * 9);
  total += (long)walk(&head);
  total += many(argc, 2, 3, 4, 5, 6, 7, -8, 9.5);
  total += recurse(0, argc) + aligned(argc);
  printf("total %ld\n", total);
  return 0;
}
