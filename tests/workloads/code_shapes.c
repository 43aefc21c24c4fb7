// Functions whose machine code is awkward to patch. Their callers count them, so that the small
// ones stay small. The checksum on stdout covers every result.
#include <alloca.h>
#include <stdarg.h>
#include <string.h>

#include "counted.h"

#define CALL(name, ...) (name##_calls++, name(__VA_ARGS__))

static volatile long sink;

COUNTED(int, shape_zero)(void) {
  __asm__ volatile("");
  return 0;
}

COUNTED(long, shape_same)(long x) {
  __asm__ volatile("" : "+r"(x));
  return x;
}

// Its only instruction is a jump.
COUNTED(long, shape_forward)(long x) { return shape_same(x); }

// Its first instruction but one is a call, whose return address must stay.
COUNTED(long, shape_call_first)(long x) { return shape_same(x) + 1; }

// Its loop goes back to its first byte.
COUNTED(long, shape_loop_to_entry)(volatile long* left) {
  while (--*left > 0) continue;
  return *left;
}

COUNTED(long, shape_many_returns)(long x, long y) {
  if (x == 1) return y;
  if (x == 2) return sink;
  if (x & 4) return sink = y;
  if (y > 100) return x / y;
  return y ? x % y : -1;
}

#define FOUR(n, f) f(n) f(n + 1) f(n + 2) f(n + 3)
#define SIXTEEN(n, f) FOUR(n, f) FOUR(n + 4, f) FOUR(n + 8, f) FOUR(n + 12, f)
#define RETURNING_CASE(n) \
  case n: return (y * (n) ^ (y >> (n) % 7)) + sink;
#define FALLING_CASE(n) \
  case n: __asm__ volatile("" : "+r"(y)); y++;

COUNTED(long, shape_big_switch)(int x, long y) {
  switch (x) {
    SIXTEEN(0, RETURNING_CASE);
    SIXTEEN(16, RETURNING_CASE);
    SIXTEEN(40, RETURNING_CASE);
    default: return 0;
  }
}

// Its targets lie closer together than a jump is long, right up to the return.
COUNTED(long, shape_dense_switch)(int x, long y) {
  switch (x) {
    SIXTEEN(0, FALLING_CASE);  // NOLINT(bugprone-branch-clone)
    default: return y;
  }
}

COUNTED(long, shape_computed_goto)(const unsigned char* code, long value) {
  static const void* const labels[] = {&&stop, &&add, &&twice, &&flip};
  goto* labels[*code++];
add:
  value++;
  goto* labels[*code++];
twice:
  value *= 2;
  goto* labels[*code++];
flip:
  value = ~value;
  goto* labels[*code++];
stop:
  return value;
}

COUNTED(__attribute__((cold)) long, shape_rare)(long x) { return sink = x; }

// gcc moves both rare paths to a part of their own; one comes back, and one returns from there.
COUNTED(long, shape_with_cold_part)(long x) {
  if (x % 16 == 3) x += CALL(shape_rare, x) * 3;
  if (x % 16 == 5) return CALL(shape_rare, x) + sink;
  return x ^ sink;
}

// Its locals are below the stack pointer.
COUNTED(long, shape_red_zone)(long x) {
  volatile long locals[14];
  for (int i = 0; i < 14; i++) locals[i] = x + i;
  return locals[x % 14] + locals[0] + locals[13];
}

COUNTED(long, shape_moving_stack)(long size) {
  _Alignas(128) volatile char aligned[8] = {1};
  char* space = alloca(size + 1);
  memset(space, 2, size + 1);
  return CALL(shape_same, space[size]) + aligned[0] + (long)aligned % 128;
}

typedef struct {
  long double wide;
  long words[4];
} Record;

COUNTED(Record, shape_variadic_record)(int count, ...) {
  Record sum = {0};
  va_list list;
  va_start(list, count);
  for (int i = 0; i < count; i++) {
    sum.words[i] = va_arg(list, long) + (long)va_arg(list, double);
    sum.wide += va_arg(list, long double);
  }
  va_end(list);
  return sum;
}

// The caller keeps values in registers that the ABI lets the callee destroy: gcc does as it can see
// the callee, and clang as it is told to.
#ifdef __clang__
#define SPARES_REGISTERS __attribute__((noinline, preserve_most))
#else
#define SPARES_REGISTERS __attribute__((noinline, noclone))
#endif
static long shape_sparing_calls;
SPARES_REGISTERS static void shape_sparing(void) { sink++; }

COUNTED(long, shape_live_registers)(long a, long b, long c, long d, long e, double f) {
  long g = a * b, h = c * d, i = e * a;
  __asm__ volatile("" : "+r"(g), "+r"(h), "+r"(i));
  CALL(shape_sparing);
  __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(g), "+r"(h), "+r"(i));
  return a + 2 * b + 3 * c + 4 * d + 5 * e + (long)f + 7 * g + 8 * h + 9 * i;
}

// At -Os, clang leaves by a conditional jump.
COUNTED(long, shape_maybe_tail)(long x) { return x & 1 ? shape_same(x) : x * 5; }

static long (*const handlers[])(long) = {shape_same, shape_forward};

// Its jump through a table is a tail call, and no switch.
COUNTED(long, shape_table_of_tails)(long x) { return handlers[x & 1](x); }

int main(void) {
  unsigned long sum = 0;
  for (long i = 0; i < 640; i++) {
    long left = i % 9;
    const unsigned char code[] = {1, 1 + i % 3, 2, i % 4, 0};
    const Record record = CALL(shape_variadic_record, 2, i, 2.0, 0.5L, 4L, 1.0 * i, 1.5L);
    const long results[] = {
        CALL(shape_zero),
        CALL(shape_forward, i),
        CALL(shape_call_first, i),
        CALL(shape_loop_to_entry, &left),
        CALL(shape_many_returns, i % 11, i % 130),
        CALL(shape_big_switch, i % 64, i),
        CALL(shape_dense_switch, i % 20, i),
        CALL(shape_computed_goto, code, i),
        CALL(shape_with_cold_part, i),
        CALL(shape_red_zone, i),
        CALL(shape_moving_stack, i),
        CALL(shape_live_registers, i, i + 1, i + 2, i + 3, i + 4, 0.5 * i),
        CALL(shape_maybe_tail, i),
        CALL(shape_table_of_tails, i),
        record.words[0] + record.words[1] + (long)record.wide,
    };
    shape_same_calls += 3 + (i & 1);
    shape_forward_calls += i & 1;
    for (size_t r = 0; r < sizeof results / sizeof *results; r++) sum = sum * 31 + results[r];
  }
  dprintf(1, "checksum %lu\n", sum);
  STATE(shape_zero), STATE(shape_same), STATE(shape_forward), STATE(shape_call_first);
  STATE(shape_loop_to_entry), STATE(shape_many_returns), STATE(shape_big_switch);
  STATE(shape_dense_switch), STATE(shape_computed_goto), STATE(shape_rare);
  STATE(shape_with_cold_part), STATE(shape_red_zone), STATE(shape_moving_stack);
  STATE(shape_variadic_record), STATE(shape_sparing), STATE(shape_live_registers);
  STATE(shape_maybe_tail), STATE(shape_table_of_tails);
  return 0;
}
