// Compiles what a site is to log into what its stub pushes, and a program for the rest.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/operand.h"
#include "expr/hit_decoder.h"
#include "expr/probed_module.h"

namespace weft {

struct HitRequest {
  std::vector<Shape> values;
  Term condition;           // null for none
  uint64_t address = 0;     // of the site
  uint32_t stack_size = 0;  // to copy with each hit
  ConstantData constants;
};

struct Fetch {
  // With no program, each value is just the low bits of its operand.
  struct PlainValue {
    Field field;
    uint32_t bits = 0;
  };

  std::vector<Operand> operands;
  std::string program;
  std::vector<PlainValue> plain;
  std::shared_ptr<const HitDecoder> decoder;  // if there is a program that logs
  // With a stack: where the data has the general registers, in DWARF's order, and then the address.
  std::optional<uint16_t> registers_offset;
};

// Why a stub cannot fetch a value, or cannot compute a condition; empty if it can.
std::string_view ObstacleInStub(const Term& term);
std::string_view ObstacleInCondition(const Term& term);

// Nothing if it is more than one event can hold. No term has an obstacle.
std::optional<Fetch> CompileFetch(HitRequest request);

// Logs nothing, but saves each value under its key.
Fetch CompileSaving(const std::vector<std::pair<Term, Term>>& keys_and_values);

}  // namespace weft
