#include "binary/demangle.h"

#include <cstdlib>
#include <memory>

// Without this, libiberty declares a basename that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace weft {

DemangledName Demangle(std::string_view symbol) {
  std::string mangled(symbol);
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return {.name = std::move(mangled)};
  const std::unique_ptr<char, void (*)(void*)> name(
      cplus_demangle(mangled.c_str(), DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI), std::free);
  if (!name) return {.name = std::move(mangled)};
  return {.name = name.get(), .symbol = std::move(mangled)};
}

}  // namespace weft
