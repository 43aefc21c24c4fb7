// More names that hide a global, whose value is in the thousands: each by another rule of C++.
#if defined(__clang__)
#define OUT_OF_LINE __attribute__((noinline))
#else
#define OUT_OF_LINE __attribute__((noipa))
#endif

volatile long sink;
int unnamed = 1000;
int inlined = 2000;
int used = 3000;
int width = 4000;
int kind = 5000;
int later = 7000;

namespace outer {
namespace {
volatile int unnamed = 1;
}  // namespace
inline namespace version {
int inlined = 2;
}  // namespace version
namespace detail {
int used = 3;
int later = 7;
}  // namespace detail

OUT_OF_LINE void InNamespace() {
  using namespace detail;           // NOLINT(google-build-using-namespace)
  sink = unnamed + inlined + used;  // in_namespace
}
}  // namespace outer

template <int width>
OUT_OF_LINE void InTemplate() {
  sink = width;  // in_template
}

struct Base {
  int field = 6000;
};

struct Derived : Base {
  enum Kind { kind = 5 };  // NOLINT
  static int field;

  OUT_OF_LINE void Method(Kind given) {
    sink = given + field;  // in_class
    [this]() OUT_OF_LINE {
      sink = this->field + Base::field;  // in_closure
    }();
  }
};
int Derived::field = 6;

OUT_OF_LINE void BeforeUsing() {
  sink = later;  // before_using
  using outer::detail::later;
  sink = later;
}

template <typename... Rest>
OUT_OF_LINE void Pack(int rest_0, Rest... rest) {
  sink = (rest_0 + ... + rest);  // in_pack
}

struct Deducing {
  OUT_OF_LINE auto Deduced(int number);
};
auto Deducing::Deduced(int number) { sink = number; }

int main(int argc, char** /*argv*/) {
  outer::InNamespace();
  InTemplate<4>();
  Derived().Method(Derived::kind);
  BeforeUsing();
  Pack(argc + 8, argc, argc + 1);
  Deducing().Deduced(argc);
  return 0;
}
