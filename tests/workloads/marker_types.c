/* A marker for each type of value, with the values in its source. It is valid C99 and C++11.
 * Prints "evaluated N": 0 if the marker types:counted is off, and 3 if it is on. */
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <weft/mark.h>

#ifdef __cplusplus
#define CAST(type, value) static_cast<type>(value)
#define NOTHING nullptr
#else
#define CAST(type, value) ((type)(value))
#define NOTHING NULL
#endif

enum colour { RED = -1, GREEN = 2 };
struct bits {
  unsigned low : 3;
  int high : 5;
};
struct text {
  char bytes[8];
};

static int evaluated;
static volatile int one = 1;
static const char* volatile no_string = NOTHING;

static int next(void) { return ++evaluated; }

static struct text spell(int digit) {
  struct text text = {"n0"};
  text.bytes[1] = CAST(char, '0' + digit);
  return text;
}

static void integers(int n) {
  const struct bits bits = {5, -3};
  const enum colour colour = n == 1 ? RED : GREEN;
  const bool yes = n == 1;
  WEFT_MARK(types, least, "c=%hhd s=%hd i=%d l=%ld ll=%lld", CAST(signed char, SCHAR_MIN* n),
            CAST(short, SHRT_MIN* n), INT_MIN * n, LONG_MIN * n, LLONG_MIN);
  WEFT_MARK(types, most, "c=%hhu s=%hu i=%u l=%lu z=%zu u64=%" PRIu64,
            CAST(unsigned char, UCHAR_MAX* n), CAST(unsigned short, USHRT_MAX* n), UINT_MAX,
            ULONG_MAX, sizeof(struct text), UINT64_C(1) << 53);
  WEFT_MARK(types, odd, "hex=0x%08x char=%c bool=%d enum=%d low=%d high=%d wide=%*d",
            CAST(unsigned, -n), 'A' * n, yes, colour, bits.low, bits.high, 9, 7 * n);
  WEFT_MARK(types, twelve, "%d %d %d %d %d %d %d %d %d %d %d %d", n, n + 1, n + 2, n + 3, n + 4,
            n + 5, n + 6, n + 7, n + 8, n + 9, n + 10, n + 11);
}

static void reals(int n) {
  const double real = n;
  const float single = CAST(float, n) / 4;
  WEFT_MARK(types, reals, "d=%f f=%.2f tiny=%e inf=%g nan=%g n=%d", real * -2.5, single,
            real * 5e-324, real * HUGE_VAL, fabs(real * CAST(double, NAN)), n);
  WEFT_COUNTER(types, ratio, single);
  WEFT_COUNTER(types, debt, -5 * n);
  WEFT_COUNTER(types, total, ULONG_MAX);
}

/* Nothing but the markers reads these bytes. */
static void strings(int n) {
  char buffer[4];
  strcpy(buffer, "abc");
  buffer[0] = CAST(char, 'w' + n);
  WEFT_MARK(types, buffer, "text=%s", buffer);
  buffer[1] = 'y';
  WEFT_MARK(types, buffer, "text=%s", buffer);
  buffer[2] = 'z';
  WEFT_MARK(types, strings, "literal=\"%s\" empty=%s null=%s cut=%.2s", "lit", "", no_string,
            buffer);
#if defined(__cplusplus) || __STDC_VERSION__ >= 201112L
  WEFT_MARK(types, temporary, "text=%s", spell(n).bytes);
#else
  {
    const struct text text = spell(n);
    WEFT_MARK(types, temporary, "text=%s", text.bytes);
  }
#endif
}

int main(void) {
  const int n = one;
  WEFT_BEGIN(types, all);
  integers(n);
  reals(n);
  strings(n);
  WEFT_MARK(types, pointers, "null=%p data=%p", no_string, &evaluated);
  WEFT_MARK(types, counted, "first=%d second=%d third=%d", next(), next(), next());
  WEFT_MARK(types, quoted, "100%% \"{|}\"\\\t\a");
  if (n == 1)
    WEFT_MARK(linux, unix, "");
  else
    WEFT_MARK(types, never);
  WEFT_END(types, all, "enabled=%d", WEFT_ENABLED(types, counted));
  printf("evaluated %d\n", evaluated);
  return 0;
}
