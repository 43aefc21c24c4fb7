// Exceptions that pass through cleanups, are caught and are thrown again. run(n) does all of that.
#define KEEP __attribute__((noinline, visibility("hidden")))

static volatile long sink;

struct Cleanup {
  ~Cleanup() { sink = sink + 1; }
};

extern "C" {

KEEP long may_throw(long x) {
  if (x % 3 == 0) throw x;
  if (x % 4 == 0) throw 'c';
  return x;
}

KEEP long clean_up(long x) {
  const Cleanup first;
  may_throw(x + 1);
  const Cleanup second;
  return may_throw(x);
}

KEEP long catch_some(long x) {
  try {
    return clean_up(x);
  } catch (long thrown) {
    if (thrown % 2 == 0) throw;
    return -thrown;
  }
}

KEEP void swallow(long x) {
  try {
    may_throw(x);
  } catch (...) {
  }
}

long run(long n) {
  long total = 0;
  sink = 0;
  for (long x = 0; x < n; x++) {
    swallow(x);
    try {
      total += catch_some(x);
    } catch (...) {
      total *= 3;
    }
  }
  return total + sink;
}
}

int main() { return run(20) == 0 ? 1 : 0; }
