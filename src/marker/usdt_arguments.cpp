#include "marker/usdt_arguments.h"

#include <elf.h>

#include <bit>

#include "base/text.h"
#include "binary/register_names.h"
#include "marker/marker.h"

namespace weft {
namespace {

constexpr std::string_view kUnknownForm = "is in a form that weft does not read";

// As an assembler reads it: decimal, 0x or octal, modulo 2^64.
std::optional<int64_t> ParseAssemblerNumber(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const bool hex = text.starts_with("0x");
  const std::optional<uint64_t> magnitude =
      hex ? ParseInteger<uint64_t>(text.substr(2), 16)
          : ParseInteger<uint64_t>(text, text.starts_with('0') ? 8 : 10);
  if (!magnitude) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - *magnitude : *magnitude);
}

std::optional<RegisterPart> FindAttRegister(std::string_view name) {
  return name.starts_with('%') ? FindX86Register(name.substr(1)) : std::nullopt;
}

Result<Operand> InRegister(std::optional<RegisterPart> named, uint8_t size) {
  if (!named) return Failure("{}", kUnknownForm);
  return Operand{.kind = Operand::Kind::kRegister,
                 .size = std::min(size, named->size),
                 .base = named->number,
                 .skipped_bytes = named->skipped_bytes};
}

Result<Operand> AsConstant(std::string_view text, uint8_t size) {
  const std::optional<int64_t> number = ParseAssemblerNumber(text);
  if (!number) return Failure("{}", kUnknownForm);
  return Operand{.kind = Operand::Kind::kConstant, .size = size, .number = *number};
}

bool SetAddressRegister(uint8_t& number, std::optional<RegisterPart> named) {
  if (!named || named->size != 8) return false;
  number = named->number;
  return true;
}

// A sum of numbers and at most one symbol: "-8", "table+16", "16+table".
Status AddDisplacement(Operand& operand, std::string_view text, const SymbolFinder& find_symbol) {
  uint64_t sum = 0;
  while (!text.empty()) {
    std::string_view term = text.substr(0, text.find_first_of("+-", 1));
    text.remove_prefix(term.size());
    if (const std::optional<int64_t> number = ParseAssemblerNumber(term)) {
      sum += static_cast<uint64_t>(*number);
      continue;
    }
    if (term.starts_with('+')) term.remove_prefix(1);
    if (operand.in_module || term.empty() ||
        term.find_first_of("-%:@$*[ ") != std::string_view::npos) {
      return Failure("{}", kUnknownForm);
    }
    const std::optional<uint64_t> address = find_symbol(term);
    if (!address) return Failure("names a symbol that is stripped or ambiguous");
    sum += *address;
    operand.in_module = true;
  }
  operand.number = static_cast<int64_t>(sum);
  return Ok();
}

// "%rax", "%rax,%rbx", "%rax,%rbx,4" or ",%rbx,4".
bool SetX86AddressRegisters(Operand& operand, std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, ',');
  if (parts.empty() || parts.size() > 3) return false;
  const bool has_base = parts.size() == 1 || !parts[0].empty();
  if (has_base && !SetAddressRegister(operand.base, FindAttRegister(Trim(parts[0])))) return false;
  if (parts.size() > 1 && !SetAddressRegister(operand.index, FindAttRegister(Trim(parts[1])))) {
    return false;
  }
  if (parts.size() > 2) operand.scale = ParseInteger<uint8_t>(Trim(parts[2])).value_or(0);
  return std::has_single_bit(operand.scale) && operand.scale <= 8;
}

Result<Operand> ParseX86Operand(std::string_view text, uint8_t size,
                                const SymbolFinder& find_symbol) {
  if (text.starts_with('%')) return InRegister(FindAttRegister(text), size);
  if (text.starts_with('$')) return AsConstant(text.substr(1), size);
  Operand operand{.kind = Operand::Kind::kMemory, .size = size};
  const size_t open = text.find('(');
  WEFT_TRY(AddDisplacement(operand, text.substr(0, open), find_symbol));
  // A bare number is an absolute address in one syntax, and a constant in the other.
  if (open == std::string_view::npos || text.substr(open) == "(%rip)") {
    if (!operand.in_module) return Failure("{}", kUnknownForm);
    return operand;
  }
  if (!text.ends_with(')') ||
      !SetX86AddressRegisters(operand, text.substr(open + 1, text.size() - open - 2))) {
    return Failure("{}", kUnknownForm);
  }
  return operand;
}

// "x0", "5", "[sp]", "[sp, 16]" or "[x0, x1]".
Result<Operand> ParseArmOperand(std::string_view text, uint8_t size) {
  const auto without_hash = [](std::string_view number) {
    return number.substr(number.starts_with('#') ? 1 : 0);
  };
  if (text == "xzr" || text == "wzr") return AsConstant("0", size);
  if (const auto named = FindArmRegister(text)) return InRegister(named, size);
  if (!text.starts_with('[') || !text.ends_with(']')) return AsConstant(without_hash(text), size);
  const std::vector<std::string_view> parts = Split(text.substr(1, text.size() - 2), ',');
  Operand operand{.kind = Operand::Kind::kMemory, .size = size};
  if (parts.empty() || parts.size() > 2 ||
      !SetAddressRegister(operand.base, FindArmRegister(Trim(parts[0])))) {
    return Failure("{}", kUnknownForm);
  }
  if (parts.size() == 1 || SetAddressRegister(operand.index, FindArmRegister(Trim(parts[1])))) {
    return operand;
  }
  WEFT_ASSIGN(const Operand offset, AsConstant(without_hash(Trim(parts[1])), size));
  operand.number = offset.number;
  return operand;
}

Result<UsdtArgument> ParseArgument(std::string_view text, uint16_t machine,
                                   const SymbolFinder& find_symbol) {
  // The oldest probes state no size, and their arguments are signed and fill their places.
  UsdtArgument argument;
  uint8_t size = 8;
  const size_t at = text.find('@');
  const bool is_sized = at != std::string_view::npos;
  if (is_sized) {
    std::string_view prefix = text.substr(0, at);
    text.remove_prefix(at + 1);
    argument.type = prefix.starts_with('-') ? FieldType::kSigned : FieldType::kUnsigned;
    if (prefix.starts_with('-')) prefix.remove_prefix(1);
    if (prefix.ends_with('f')) {
      prefix.remove_suffix(1);
      argument.type = FieldType::kFloat;
    }
    size = ParseInteger<uint8_t>(prefix).value_or(0);
  }
  if (!std::has_single_bit(size) || size > 8 || (argument.type == FieldType::kFloat && size < 4)) {
    return Failure("has a size that weft does not record");
  }
  WEFT_ASSIGN(argument.operand, machine == EM_X86_64 ? ParseX86Operand(text, size, find_symbol)
                                                     : ParseArmOperand(text, size));
  if (is_sized && argument.operand.size != size) return Failure("is wider than its register");
  return argument;
}

// Up to the next space that is outside brackets.
std::string_view TakeArgument(std::string_view& text) {
  int depth = 0;
  size_t end = 0;
  for (; end < text.size() && (text[end] != ' ' || depth > 0); ++end) {
    if (text[end] == '(' || text[end] == '[') ++depth;
    if (text[end] == ')' || text[end] == ']') --depth;
  }
  const std::string_view argument = text.substr(0, end);
  text = Trim(text.substr(end));
  return argument;
}

}  // namespace

Result<std::vector<UsdtArgument>> ParseUsdtArguments(std::string_view text, uint16_t machine,
                                                     const SymbolFinder& find_symbol) {
  std::vector<UsdtArgument> arguments;
  text = Trim(text);
  while (!text.empty()) {
    if (arguments.size() == kMostMarkerValues) {
      return Failure("its note has more than {} arguments", kMostMarkerValues);
    }
    const std::string_view spec = TakeArgument(text);
    const Result<UsdtArgument> argument = ParseArgument(spec, machine, find_symbol);
    if (!argument.ok()) {
      return Failure("its argument {} {}", Printable(spec), Message(argument.status()));
    }
    arguments.push_back(*argument);
  }
  return arguments;
}

}  // namespace weft
