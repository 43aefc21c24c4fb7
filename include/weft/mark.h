/* Markers: named places in your source that `weft record --markers` turns into events.
 *
 *   WEFT_MARK(shop, order_placed, "id=%ld price=%f item=%s", id, price, item);
 *   WEFT_BEGIN(shop, query, "table=%s", table);  ...  WEFT_END(shop, query, "rows=%d", rows);
 *   WEFT_SCOPE(shop, checkout, "id=%ld", id);    C++: a span up to the end of the block
 *   WEFT_COUNTER(shop, queue_length, length);    an integer or a double
 *   if (WEFT_ENABLED(shop, order_placed)) ...    for work that only a marker needs
 *
 * The format is a string literal, which may be empty or left out, for at most 12 values. It names
 * them and gives their types; nothing is formatted in the program. A marker that is off costs a
 * compare and a branch, and does not evaluate its arguments. Define WEFT_DISABLE to compile all of
 * them out. Each is also a standard USDT probe.
 *
 * For C99, C++11 and later, with gcc or clang. There is nothing to link. Outside 64-bit Linux on
 * x86-64 and AArch64, markers are compiled out. Names that end in an underscore are private.
 * See markers.md in weft's manual.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef WEFT_MARK_H_
#define WEFT_MARK_H_

/* A name is pasted onto a zero at once. That makes it a number, which no macro can replace, even
 * though it travels in __VA_ARGS__ so that it can be the last argument in strict C99. */
#define WEFT_MARK(provider, ...) WEFT_SITE_(WEFT_INSTANT_, #provider, 0##__VA_ARGS__)
#define WEFT_BEGIN(provider, ...) WEFT_SITE_(WEFT_BEGIN_, #provider, 0##__VA_ARGS__)
#define WEFT_END(provider, ...) WEFT_SITE_(WEFT_END_, #provider, 0##__VA_ARGS__)
#define WEFT_COUNTER(provider, name, value) WEFT_LEVEL_(#provider, WEFT_TEXT_(0##name), value)
#define WEFT_ENABLED(provider, name) WEFT_IS_ON_(#provider, WEFT_TEXT_(0##name))
#ifdef __cplusplus
#define WEFT_SCOPE(provider, ...) WEFT_SCOPE_(#provider, 0##__VA_ARGS__)
#endif

/* clang-format off */

/* ---- Taking the arguments apart ---- */

#define WEFT_TEXT_(token) #token
#define WEFT_FIRST_(first, ...) first

/* WEFT_EACH_n_(f, a, b, ...) is f(n, a) f(n - 1, b) and so on, for the first n arguments. */
#define WEFT_EACH_0_(f, ...)
#define WEFT_EACH_1_(f, x, ...) f(1, x)
#define WEFT_EACH_2_(f, x, ...) f(2, x) WEFT_EACH_1_(f, __VA_ARGS__)
#define WEFT_EACH_3_(f, x, ...) f(3, x) WEFT_EACH_2_(f, __VA_ARGS__)
#define WEFT_EACH_4_(f, x, ...) f(4, x) WEFT_EACH_3_(f, __VA_ARGS__)
#define WEFT_EACH_5_(f, x, ...) f(5, x) WEFT_EACH_4_(f, __VA_ARGS__)
#define WEFT_EACH_6_(f, x, ...) f(6, x) WEFT_EACH_5_(f, __VA_ARGS__)
#define WEFT_EACH_7_(f, x, ...) f(7, x) WEFT_EACH_6_(f, __VA_ARGS__)
#define WEFT_EACH_8_(f, x, ...) f(8, x) WEFT_EACH_7_(f, __VA_ARGS__)
#define WEFT_EACH_9_(f, x, ...) f(9, x) WEFT_EACH_8_(f, __VA_ARGS__)
#define WEFT_EACH_10_(f, x, ...) f(10, x) WEFT_EACH_9_(f, __VA_ARGS__)
#define WEFT_EACH_11_(f, x, ...) f(11, x) WEFT_EACH_10_(f, __VA_ARGS__)
#define WEFT_EACH_12_(f, x, ...) f(12, x) WEFT_EACH_11_(f, __VA_ARGS__)
#define WEFT_MANY_(f, ...) _Pragma("GCC error \"a marker takes at most 12 values\"")

/* The WEFT_EACH_n_ for a name, perhaps a format, and n values. */
#define WEFT_EACH_FOR_(...)                                                                        \
  WEFT_PICK_(__VA_ARGS__, WEFT_MANY_, WEFT_MANY_, WEFT_MANY_, WEFT_MANY_, WEFT_EACH_12_,           \
             WEFT_EACH_11_, WEFT_EACH_10_, WEFT_EACH_9_, WEFT_EACH_8_, WEFT_EACH_7_, WEFT_EACH_6_, \
             WEFT_EACH_5_, WEFT_EACH_4_, WEFT_EACH_3_, WEFT_EACH_2_, WEFT_EACH_1_, WEFT_EACH_0_,   \
             WEFT_EACH_0_, ~)
#define WEFT_PICK_(name, format, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, picked, ...) picked

#define WEFT_SITE_(role, provider, ...) \
  WEFT_CHECKED_SITE_(WEFT_EACH_FOR_(__VA_ARGS__), role, provider, __VA_ARGS__, "", ~)
#define WEFT_CHECKED_SITE_(each, role, provider, name, format, ...) \
  do {                                                              \
    WEFT_CHECK_(format " " each(WEFT_ARGUMENT_, __VA_ARGS__));      \
    WEFT_FIRE_(each, role, provider, #name, format "", __VA_ARGS__) \
  } while (0)
#define WEFT_ARGUMENT_(n, x) , x

/* Never called, and defined nowhere. __extension__ lets %p take any pointer. */
#ifdef __GNUC__
int weft_check_format_(const char*, ...) __attribute__((__format__(__printf__, 1, 2)));
#define WEFT_CHECK_(...) (void)(__extension__(0 ? weft_check_format_(__VA_ARGS__) : 0))
#else
int weft_check_format_(const char*, ...);
#define WEFT_CHECK_(...) (void)(0 ? weft_check_format_(__VA_ARGS__) : 0)
#endif

#if defined(WEFT_DISABLE) || !defined(__GNUC__) || !defined(__linux__) || !defined(__LP64__) || \
    !(defined(__x86_64__) || defined(__aarch64__))

/* ---- Compiled out: formats are still checked, and arguments still count as used ---- */

#define WEFT_FIRE_(...)
#define WEFT_IS_ON_(provider, name) (0 != 0)
#define WEFT_LEVEL_(provider, name, value) \
  do {                                     \
    0 ? (void)(value) : (void)0;           \
  } while (0)
#define WEFT_SCOPE_(provider, ...) WEFT_SITE_(~, provider, __VA_ARGS__)

#else

/* ---- Values: each becomes 64 bits and a kind, which is 'i', 'u', 'f' or 'p' ---- */

#ifdef __cplusplus

#define WEFT_INLINED_ __attribute__((__always_inline__, __no_instrument_function__))
#define WEFT_INLINE_ WEFT_INLINED_ inline

extern "C++" {

struct weft_unset_ {};

template <char weft_letter_>
struct weft_value_ {
  static constexpr int weft_kind_ = weft_letter_;
  WEFT_INLINE_ weft_value_(weft_unset_) : weft_bits_(0) {}
  WEFT_INLINE_ explicit weft_value_(unsigned long weft_x_) : weft_bits_(weft_x_) {}
  unsigned long weft_bits_;
};

#define WEFT_WRAP_INTEGER_(type, kind, bits) \
  WEFT_INLINE_ weft_value_<kind> weft_wrap_(type weft_x_) { return weft_value_<kind>(bits); }
WEFT_WRAP_INTEGER_(int, 'i', static_cast<unsigned long>(weft_x_))
WEFT_WRAP_INTEGER_(long, 'i', static_cast<unsigned long>(weft_x_))
WEFT_WRAP_INTEGER_(long long, 'i', static_cast<unsigned long>(weft_x_))
WEFT_WRAP_INTEGER_(unsigned, 'u', weft_x_)
WEFT_WRAP_INTEGER_(unsigned long, 'u', weft_x_)
WEFT_WRAP_INTEGER_(unsigned long long, 'u', weft_x_)

WEFT_INLINE_ weft_value_<'f'> weft_wrap_(double weft_x_) {
  weft_value_<'f'> weft_wrapped_(0);
  __builtin_memcpy(&weft_wrapped_.weft_bits_, &weft_x_, sizeof weft_x_);
  return weft_wrapped_;
}
void weft_wrap_(long double) = delete; /* cast it to double */

WEFT_INLINE_ weft_value_<'p'> weft_wrap_(decltype(nullptr)) { return weft_unset_(); }
template <typename weft_t_>
WEFT_INLINE_ weft_value_<'p'> weft_wrap_(weft_t_ *weft_x_) {
  return weft_value_<'p'>(reinterpret_cast<unsigned long>(weft_x_));
}

template <typename weft_t_, bool = __is_enum(weft_t_)>
struct weft_enum_ {};
template <typename weft_t_>
struct weft_enum_<weft_t_, true> {
  typedef __underlying_type(weft_t_) weft_type_;
};
template <typename weft_t_, typename weft_integer_ = typename weft_enum_<weft_t_>::weft_type_>
WEFT_INLINE_ auto weft_wrap_(weft_t_ weft_x_) -> decltype(weft_wrap_(weft_integer_())) {
  return weft_wrap_(static_cast<weft_integer_>(weft_x_));
}

template <char weft_letter_>
void weft_counter_takes_a_number_(weft_value_<weft_letter_>) {}
void weft_counter_takes_a_number_(weft_value_<'p'>) = delete;

/* Not a local class, whose destructor clang 19 fails to instantiate within a generic lambda. */
template <typename weft_t_>
struct weft_guard_ {
  WEFT_INLINE_ weft_guard_(weft_t_ weft_x_) : weft_end_(weft_x_) {}
  weft_guard_(const weft_guard_ &) = delete;
  WEFT_INLINE_ ~weft_guard_() { weft_end_(); }
  weft_t_ weft_end_;
};
template <typename weft_t_>
WEFT_INLINE_ weft_guard_<weft_t_> weft_enter_(int, weft_t_ weft_x_) {
  return {weft_x_};
}

}

/* Unlike decltype, a branch that is not taken may hold a lambda. */
#define WEFT_DECLARE_(n, x) auto weft_##n##_ = false ? ::weft_wrap_(x) : ::weft_unset_();
#define WEFT_STORE_(n, x) weft_##n##_ = ::weft_wrap_(x),
#define WEFT_KIND_(v) (decltype(v)::weft_kind_)
#define WEFT_BITS_(v) v.weft_bits_
#define WEFT_REQUIRE_NUMBER_(x) ::weft_counter_takes_a_number_(::weft_wrap_(x))

#else

union weft_double_ {
  double weft_real_;
  unsigned long weft_bits_;
};

/* The conditional turns arrays into pointers and bit-fields into integers. */
#define WEFT_DECLARE_(n, x)                                                   \
  __typeof__(1 ? (x) : 0) weft_##n##_;                                        \
  struct weft_fits_##n##_ {                                                   \
    int weft_value_is_wider_than_64_bits_ : sizeof weft_##n##_ <= 8 ? 1 : -1; \
  };
#define WEFT_STORE_(n, x) weft_##n##_ = (x),
#define WEFT_IS_POINTER_(v) (__builtin_classify_type(v) == 5)
#define WEFT_IS_REAL_(v) (__builtin_classify_type(v) == 8)
#define WEFT_IS_SIGNED_(v) \
  ((__typeof__(__builtin_choose_expr(WEFT_IS_POINTER_(v) || WEFT_IS_REAL_(v), 0, v)))-1 < 1)
#define WEFT_KIND_(v) \
  (WEFT_IS_POINTER_(v) ? 'p' : WEFT_IS_REAL_(v) ? 'f' : WEFT_IS_SIGNED_(v) ? 'i' : 'u')
#define WEFT_REAL_BITS_(v) \
  (union weft_double_){(double)__builtin_choose_expr(WEFT_IS_REAL_(v), v, 0)}.weft_bits_
#define WEFT_BITS_(v) __builtin_choose_expr(WEFT_IS_REAL_(v), WEFT_REAL_BITS_(v), (unsigned long)v)
#define WEFT_REQUIRE_NUMBER_(x) (void)((x) * 1)

#endif

/* ---- What differs between CPUs ---- */

/* Otherwise gcc takes each line of a note for an instruction, and stops inlining the function. */
#if !defined(__clang__) && __GNUC__ >= 9
#define WEFT_ASM_ __asm__ __volatile__ __inline__
#else
#define WEFT_ASM_ __asm__ __volatile__
#endif

#ifdef __x86_64__
#define WEFT_NOP_ ".byte 0x0f, 0x1f, 0x44, 0x00, 0x00"
#define WEFT_NO_RELOCATION_ "R_X86_64_NONE"
#define WEFT_REGISTER_(operand) "{|%%}%[" operand "]"
#if defined(__code_model_large__) && !defined(__clang__)
#define WEFT_ADDRESS_ "X"
#define WEFT_SYMBOL_(operand) "%p[" operand "]"
#else
#define WEFT_ADDRESS_ "i"
#define WEFT_SYMBOL_(operand) "%c[" operand "]"
#endif
#ifdef __GCC_ASM_FLAG_OUTPUTS__
#define WEFT_TEST_(symbol) "{cmpw $0, " symbol "(%%rip)|cmp word ptr [rip + " symbol "], 0}"
#define WEFT_TEST_RESULT_ "=@ccne"
#else
#define WEFT_TEST_(symbol) "{movzwl " symbol "(%%rip), %0|movzx %0, word ptr [rip + " symbol "]}"
#define WEFT_TEST_RESULT_ "=r"
#endif
#define WEFT_TEST_TYPE_ int
#else
#define WEFT_NOP_ "nop"
#define WEFT_NO_RELOCATION_ "R_AARCH64_NONE"
#define WEFT_REGISTER_(operand) "%x[" operand "]"
#define WEFT_ADDRESS_ "S"
#define WEFT_SYMBOL_(operand) "%c[" operand "]"
#define WEFT_TEST_(symbol) "adrp %0, " symbol "\n ldrh %w0, [%0, :lo12:" symbol "]"
#define WEFT_TEST_RESULT_ "=r"
#define WEFT_TEST_TYPE_ long
#endif

/* ---- The semaphore and the notes. Their layout is an ABI, which markers.md sets out. ---- */

/* Each role's number, and what it adds to the name of the USDT probe. */
#define WEFT_INSTANT_(pick) pick("0", "")
#define WEFT_BEGIN_(pick) pick("1", "__begin")
#define WEFT_END_(pick) pick("2", "__end")
#define WEFT_COUNTER_(pick) pick("3", "")
#define WEFT_ROLE_NUMBER_(number, suffix) number
#define WEFT_ROLE_SUFFIX_(number, suffix) suffix

/* One zeroed object for each module, however many files define it. */
#define WEFT_DEFINE_(symbol, section, flags, group, size)                       \
  ".ifndef " symbol "\n"                                                        \
  ".pushsection " section ", \"" flags "G\", \"progbits\", " group ", comdat\n" \
  ".weak " symbol "\n"                                                          \
  ".hidden " symbol "\n"                                                        \
  ".balign " size "\n"                                                          \
  symbol ": .space " size "\n"                                                  \
  ".size " symbol ", " size "\n"                                                \
  ".popsection\n"                                                               \
  ".endif\n"

#define WEFT_SEMAPHORE_(provider, name) "weft_semaphore_" provider "_" name
#define WEFT_DEFINE_SEMAPHORE_(symbol) WEFT_DEFINE_(symbol, ".probes", "aw", symbol, "2")

#define WEFT_IS_ON_(provider, name)                                   \
  (__builtin_expect(__extension__({                                   \
    WEFT_TEST_TYPE_ weft_on_;                                         \
    WEFT_ASM_(WEFT_DEFINE_SEMAPHORE_(WEFT_SEMAPHORE_(provider, name)) \
              WEFT_TEST_(WEFT_SEMAPHORE_(provider, name))             \
              : WEFT_TEST_RESULT_(weft_on_));                         \
    weft_on_;                                                         \
  }), 0) != 0)

/* The flag "?" puts a note in its function's group, so that the linker drops the two together. */
#define WEFT_NOTE_(owner, type, contents)           \
  ".pushsection .note." owner ", \"?\", \"note\"\n" \
  ".balign 4\n"                                     \
  ".4byte 992f - 991f, 994f - 993f, " type "\n"     \
  "991: .asciz \"" owner "\"\n"                     \
  "992: .balign 4\n"                                \
  "993:\n" contents                                 \
  "994: .balign 4\n"                                \
  ".popsection\n"

/* What only a note refers to would not survive --gc-sections. */
#define WEFT_KEEP_(address) ".reloc 990b, " WEFT_NO_RELOCATION_ ", " address "\n"

#define WEFT_USDT_ARGUMENT_(n, x)                            \
  ".if %c[weft_kind" #n "] == 105\n .ascii \"-\"\n .endif\n" \
  ".ascii \"8@" WEFT_REGISTER_("weft_value" #n) "\"\n"       \
  ".if " #n " > 1\n .ascii \" \"\n .endif\n"
#define WEFT_KIND_BYTE_(n, x) ".byte %c[weft_kind" #n "]\n"
#define WEFT_OPERANDS_(n, x)                    \
  , [weft_kind##n] "n"(WEFT_KIND_(weft_##n##_)) \
  , [weft_value##n] "r"(WEFT_BITS_(weft_##n##_))

/* The name's leading zero completes the octal escape that ends the provider. The role is added to
 * an address so that the linker cannot fold a function that begins a span into one that ends it. */
#define WEFT_PROBE_(each, role, provider, name, format, ...)                                \
  WEFT_ASM_(                                                                                \
      WEFT_DEFINE_SEMAPHORE_(WEFT_SEMAPHORE_(provider, name))                               \
      WEFT_DEFINE_("_.stapsdt.base", ".stapsdt.base", "a", ".stapsdt.base", "1")            \
      "990: " WEFT_NOP_ "\n"                                                                \
      WEFT_KEEP_("_.stapsdt.base + " role(WEFT_ROLE_NUMBER_))                               \
      WEFT_KEEP_(WEFT_SYMBOL_("weft_format_"))                                              \
      WEFT_KEEP_(WEFT_SYMBOL_("weft_file_"))                                                \
      WEFT_NOTE_("stapsdt", "3",                                                            \
          ".8byte 990b, _.stapsdt.base, " WEFT_SEMAPHORE_(provider, name) "\n"              \
          ".asciz \"" provider "\\00" name role(WEFT_ROLE_SUFFIX_) "\"\n"                   \
          each(WEFT_USDT_ARGUMENT_, __VA_ARGS__)                                            \
          ".byte 0\n")                                                                      \
      WEFT_NOTE_("weft", "1",                                                               \
          ".8byte 990b, " WEFT_SYMBOL_("weft_format_") ", " WEFT_SYMBOL_("weft_file_") "\n" \
          ".4byte %c[weft_line_]\n"                                                         \
          ".byte " role(WEFT_ROLE_NUMBER_) "\n"                                             \
          each(WEFT_KIND_BYTE_, __VA_ARGS__)                                                \
          ".byte 0\n")                                                                      \
      :                                                                                     \
      : [weft_format_] WEFT_ADDRESS_(format), [weft_file_] WEFT_ADDRESS_(__FILE__),         \
        [weft_line_] "n"(__LINE__) each(WEFT_OPERANDS_, __VA_ARGS__));

/* A string's bytes must be in memory at the probe, neither still to be stored nor already
 * overwritten. Markers without pointers leave the optimiser free. */
#define WEFT_FENCE_(n, x)                                                 \
  if (WEFT_KIND_(weft_##n##_) == 'p') {                                   \
    __asm__ __volatile__("" : : "r"(WEFT_BITS_(weft_##n##_)) : "memory"); \
  }

/* The arguments and the probe are one expression, so that temporaries live until it has fired. */
#define WEFT_FIRE_(each, role, provider, name, format, ...)        \
  if (WEFT_IS_ON_(provider, name)) {                               \
    each(WEFT_DECLARE_, __VA_ARGS__)                               \
    each(WEFT_STORE_, __VA_ARGS__) __extension__({                 \
      each(WEFT_FENCE_, __VA_ARGS__)                               \
      WEFT_PROBE_(each, role, provider, name, format, __VA_ARGS__) \
      each(WEFT_FENCE_, __VA_ARGS__)                               \
      (void)0;                                                     \
    });                                                            \
  }

#define WEFT_LEVEL_(provider, name, value)                                \
  do {                                                                    \
    0 ? WEFT_REQUIRE_NUMBER_(value) : (void)0;                            \
    WEFT_FIRE_(WEFT_EACH_1_, WEFT_COUNTER_, provider, name, "", value, ~) \
  } while (0)

/* The guard has no state: its end fires if the marker is on by then, even if it was off at the
 * beginning. A recording that starts in the middle of a span thus shows the rest of it. */
#define WEFT_SCOPE_(provider, ...) \
  WEFT_GUARD_(provider, WEFT_FIRST_(__VA_ARGS__, ~), __LINE__, __VA_ARGS__)
#define WEFT_GUARD_(...) WEFT_NAMED_GUARD_(__VA_ARGS__)
#define WEFT_NAMED_GUARD_(provider, name, line, ...)                             \
  auto &&weft_scope_##name##_##line __attribute__((__unused__)) = ::weft_enter_( \
      __extension__({ WEFT_SITE_(WEFT_BEGIN_, provider, __VA_ARGS__); 0; }),     \
      []() WEFT_INLINED_ { WEFT_SITE_(WEFT_END_, provider, name); })

/* clang-format on */

#endif
#endif
