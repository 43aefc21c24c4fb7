// Copies from addresses that may be wild, or that another thread may unmap at any moment.
#pragma once

#include <sys/uio.h>

#include <cstdint>

#pragma GCC visibility push(hidden)

namespace weft::runtime {

// Shortens each of `into` to what could be read. It takes one system call if all can be, and one
// more after each that cannot.
void ReadSafely(iovec* into, const iovec* from, uint32_t count);

void CopyBytes(void* into, const void* from, uint32_t size);

}  // namespace weft::runtime

#pragma GCC visibility pop
