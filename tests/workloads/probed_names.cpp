// Each name that is probed here hides a global of the same name, whose value is in the thousands.
#include <algorithm>
#include <vector>

#if defined(__clang__)
#define OUT_OF_LINE __attribute__((noinline))
#else
#define OUT_OF_LINE __attribute__((noipa))
#endif

volatile long sink;
int count = 1000;
int total = 2000;
int limit = 3000;
int level = 4000;
int each = 5000;
int bound = 6000;

namespace config {
int level = 4;
int depth = 5;
}  // namespace config

struct Base {
  static int count;
};
int Base::count = 7;

struct Derived : Base {
  int total = 20;

  OUT_OF_LINE int Get(int extra) {
    sink = count + extra;  // in_method
    static int bound = 60;
    bound += extra;
    const auto by_this = [this]() OUT_OF_LINE {
      sink = total + bound;  // in_closure
    };
    int limit = 30 + extra;
    const auto by_reference = [&]() OUT_OF_LINE {
      sink = limit;  // by_reference
    };
    by_this();
    by_reference();
    return limit;
  }
  OUT_OF_LINE static void Shared() {
    sink = count;  // in_static
  }
  OUT_OF_LINE explicit operator bool() const { return sink != total; }
};

OUT_OF_LINE void Use() {
  using config::level;
  using namespace config;  // NOLINT(google-build-using-namespace)
  sink = level + depth;    // after_using
}

template <typename... Parts>
OUT_OF_LINE void Sum(Parts... parts) {
  sink = (parts + ...);
}

struct Copied {
  explicit Copied(int first) : number(first) {}
  Copied(const Copied& other, int more = 0) : number(other.number + more) {}  // NOLINT
  int number;
};

OUT_OF_LINE void Take(Copied copied, int after) { sink = copied.number + after; }  // NOLINT

int main(int argc, char** /*argv*/) {
  Derived derived;
  sink = derived.Get(argc + 2);
  Derived::Shared();
  sink = static_cast<long>(static_cast<bool>(derived));
  Use();
  Sum(argc, argc + 1, argc + 2);
  Take(Copied(argc + 4), argc + 5);
  int each = 7000 + argc;
  asm volatile("" : : "r"(&each) : "memory");
  const std::vector<int> numbers(1, argc + 7);
  std::for_each(numbers.begin(), numbers.end(), [](int each) {  // NOLINT
    sink = each;                                                // in_lambda
  });
  return 0;
}
