// For programs that count their own calls, and state them as "calls NAME N".
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __cplusplus
#define PLAIN_NAME extern "C"
#else
#define PLAIN_NAME
#endif
#ifdef __clang__
#define KEEP PLAIN_NAME __attribute__((noinline))
#else
#define KEEP PLAIN_NAME __attribute__((noinline, noipa))
#endif

#define COUNT(name) __atomic_fetch_add(&name##_calls, 1, __ATOMIC_RELAXED)
#define CALLS(name) __atomic_load_n(&name##_calls, __ATOMIC_RELAXED)

// Declares a function, which must COUNT itself.
#define COUNTED(type, name) \
  static long name##_calls; \
  KEEP type name

#define COUNTED_LEAF(name) \
  COUNTED(void, name)(void) { COUNT(name); }

// Unbuffered, so that a fork or an exec neither repeats nor loses it. Lines for one name add up.
#define STATE(name) dprintf(1, "calls " #name " %ld\n", CALLS(name))

// For counts that differ from run to run, as stdout must not.
#define STATE_VARYING(name) dprintf(2, "calls " #name " %ld\n", CALLS(name))

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (dprintf(2, "line %d: failed: %s\n", __LINE__, #condition), _exit(1)))
