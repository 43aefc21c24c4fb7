// Markers in inline functions, templates, lambdas and scopes. It is valid C++11. With -DSECOND it
// is another object file, with copies of the same functions. The events are in markers_test.cpp.
#include <atomic>
#include <cstdio>
#include <string>

#include <weft/mark.h>

enum class Size : unsigned char { kLarge = 200 };

__attribute__((noinline)) inline void Shared(int n) { WEFT_MARK(cpp, shared, "n=%d", n); }

template <typename T>
__attribute__((noinline)) void Level(T value) {
  WEFT_COUNTER(cpp, level, value);
}

void FromSecond();

#ifdef SECOND

void FromSecond() {
  Shared(2);
  Level(2.5);
}

#else

// These two have the same instructions.
__attribute__((noinline)) static void Open() { WEFT_BEGIN(cpp, wrapped); }
__attribute__((noinline)) static void Close() { WEFT_END(cpp, wrapped); }

void Unused();
void Unused() { WEFT_MARK(cpp, unused, "only=%d", 1); }

class Order {
 public:
  std::string Name() const { return std::string(40, 'n') + std::to_string(id_); }

  void Fail() const {
    WEFT_SCOPE(cpp, outer, "name=%s", Name().c_str());
    WEFT_SCOPE(cpp, inner, "twice=%d", [this] { return 2 * id_; }());
    throw id_;
  }

 private:
  int id_ = 7;
};

#if __cplusplus >= 201402L
// Only compiled: clang 19 cannot instantiate a local class's destructor here.
template <typename T>
void Generic(T value) {
  [](auto n) { WEFT_SCOPE(generic, scope, "n=%d", n); }(value);
}
template void Generic(int);
#endif

int main() {
  Shared(1);
  Level(1.5);
  Level(Size::kLarge);
#ifdef WITH_SECOND
  FromSecond();
#endif
  Open();
  try {
    Order().Fail();
  } catch (int id) {
    const std::atomic<int> caught(id);
    [&] { WEFT_COUNTER(cpp, caught, caught); }();
  }
  Close();
  std::puts("done");
}

#endif
