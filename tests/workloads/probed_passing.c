// Passes arguments in ways that debug information does not describe in full.
#define OUT_OF_LINE __attribute__((noinline))
#if defined(__x86_64__)
#define FOREIGN_ABI __attribute__((ms_abi))
#else
#define FOREIGN_ABI
#endif
#define SEVEN long a, long b, long c, long d, long e, long f, long g

volatile long sink;

struct padded {
  float real;
  int : 32;
};
struct led {
  int : 32;
  float real;
  double more;
};
struct aligned {
  _Alignas(32) int number;
};
struct __attribute__((packed)) packed {
  char number;
  long double real;
};

OUT_OF_LINE FOREIGN_ABI void pass_foreign(int first, int last) { sink = first + last; }
OUT_OF_LINE void pass_padded(struct padded first, int last) { sink = (long)first.real + last; }
OUT_OF_LINE void pass_aligned(SEVEN, struct aligned first, long last) {
  sink = a + b + c + d + e + f + g + first.number + last;
}
OUT_OF_LINE void pass_packed(SEVEN, struct packed first, long last) {
  sink = a + b + c + d + e + f + g + first.number + last;
}
OUT_OF_LINE void pass_led(struct led first, int last) {
  sink = (long)(first.real + first.more) + last;
}
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wdeprecated-non-prototype"
OUT_OF_LINE void pass_promoted(last) float last;
{
  sink = (long)last;
}

int main(int argc, char** argv) {
  (void)argv;
  const int last = 41 + argc;
  pass_foreign(11, last);
  pass_padded((struct padded){2.5F}, last);
  pass_aligned(1, 2, 3, 4, 5, 6, 7, (struct aligned){8}, last);
  pass_packed(1, 2, 3, 4, 5, 6, 7, (struct packed){8, 1.5}, last);
  pass_led((struct led){2.5F, 3.5}, last);
  pass_promoted((double)last);
  return 0;
}
