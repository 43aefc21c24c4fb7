// Truth: main > shop::Cart::Total(double) const > shop::Price > shop::(anonymous namespace)::Weigh,
// of which the last two are inlined. Tests find the lines by the comments at their ends.
#include <cstdio>

#include "burn.h"

namespace shop {
namespace {
[[gnu::always_inline]] inline void Weigh() {
  SPIN(200000);  // hot line
}
}  // namespace

[[gnu::always_inline]] inline void Price() {
  Weigh();  // call of Weigh
}

struct Cart {
  KEEP void Total(double seconds) const {
    for (const double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
      Price();  // call of Price
    }
  }
};
}  // namespace shop

int main() {
  shop::Cart().Total(0.3);
  std::puts("done");
}
