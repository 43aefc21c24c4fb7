// Usage: probed_loop COUNT
// Calls visit COUNT times, and prints the nanoseconds that each call took.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct Customer {
  long id;
  const char* name;
};

struct Order {
  long id;
  long amount;
  const struct Customer* customer;
};

long visits;

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// The probed instructions are a push and a no-op, which the kernel emulates: a uprobe's cheapest
// case.
__attribute__((noinline)) void visit(long round, int value, const struct Order* order,
                                     const char* literal) {
  volatile long on_stack = round;
  volatile int also_on_stack = value;
  __asm__ volatile("nop" : : "r"(order), "r"(literal) : "memory", "rbx");  // with_stack_values
  ++visits;
  __asm__ volatile("" : : "r"(on_stack), "r"(also_on_stack));
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const long count = strtol(argv[1], NULL, 10);
  char name[] = "Ada";
  const struct Customer customer = {7, name};
  const struct Order order = {1, 250, &customer};
  const double start = now_ns();
  for (long round = 0; round < count; ++round) visit(round, (int)(round * 3), &order, "constant");
  printf("%f\n", (now_ns() - start) / (double)count);
  return 0;
}
