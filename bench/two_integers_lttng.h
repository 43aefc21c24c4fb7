// LTTng-UST's declaration of the marker in two_integers.c.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "two_integers_lttng.h"

#if !defined(TWO_INTEGERS_LTTNG_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TWO_INTEGERS_LTTNG_H

#include <lttng/tracepoint.h>

// clang-format off
LTTNG_UST_TRACEPOINT_EVENT(bench, pair,
  LTTNG_UST_TP_ARGS(long, round, int, value),
  LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(long, round, round)
    lttng_ust_field_integer(int, value, value)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
