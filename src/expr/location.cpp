#include "expr/location.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "expr/cpu.h"
#include "expr/typed_term.h"

// NOLINTBEGIN(misc-no-recursion): branches only go forward, and kMostCopies bounds them. A frame
// does not work out its base while it is doing so already.
namespace weft {
namespace {

using Operations = std::span<const Dwarf_Op>;

// Each doubles the size of a term at worst, which bounds what a corrupt file can make.
constexpr int kMostCopies = 12;
constexpr size_t kMostOperations = 256;

bool IsKnownRegister(uint64_t number) {
  return number < kCpu.general_registers || IsVectorRegister(number);
}

std::optional<uint64_t> RegisterOf(const Dwarf_Op& operation) {
  if (operation.atom >= DW_OP_reg0 && operation.atom <= DW_OP_reg31)
    return operation.atom - DW_OP_reg0;
  return operation.atom == DW_OP_regx ? std::optional(operation.number) : std::nullopt;
}

bool IsRegisterValue(const Dwarf_Op& operation) {
  return operation.atom == DW_OP_regval_type || operation.atom == DW_OP_GNU_regval_type;
}

// Works out one piece. Whatever it does not understand leaves the piece missing.
class Machine {
 public:
  // `attribute` is null for a rule of the unwind tables.
  Machine(Dwarf_Attribute* attribute, uint64_t size, CodeFrame& frame)
      : attribute_(attribute), size_(size), frame_(frame) {}

  Piece Run(Operations rest) {
    for (; !rest.empty() && copies_ <= kMostCopies; rest = rest.subspan(1)) {
      const Dwarf_Op& operation = rest.front();
      if (operation.atom == DW_OP_skip || operation.atom == DW_OP_bra) return Branch(rest);
      if (const std::optional<Piece> whole = Conclude(operation)) {
        return rest.size() == 1 ? *whole : Piece{};
      }
      if (!PushLeaf(operation) && !Shuffle(operation) && !Transform(operation)) return {};
    }
    return rest.empty() ? PieceOf(Piece::Kind::kMemory, Pop().term) : Piece{};
  }

 private:
  static Piece PieceOf(Piece::Kind kind, const Term& term) {
    return term ? Piece{.kind = kind, .term = term} : Piece{};
  }

  TypedTerm Pop() {
    if (stack_.empty()) return {};
    TypedTerm top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  bool Push(TypedTerm value) {
    stack_.push_back(std::move(value));
    return true;
  }

  Piece Branch(Operations rest) {
    const Dwarf_Op& operation = rest.front();
    const auto distance = static_cast<int16_t>(operation.number);
    if (distance < 0) return {};
    const auto target =
        std::ranges::lower_bound(rest, operation.offset + 3 + distance, {}, &Dwarf_Op::offset);
    if (operation.atom == DW_OP_skip) return Run({target, rest.end()});
    const Term condition = Pop().term;
    ++copies_;
    const Piece taken = Machine(*this).Run({target, rest.end()});
    const Piece passed = Run(rest.subspan(1));
    if (taken.kind != passed.kind || taken.kind == Piece::Kind::kVector) return {};
    return PieceOf(taken.kind, Select(condition, taken.term, passed.term));
  }

  // The operations that say what the piece is, and so come last.
  std::optional<Piece> Conclude(const Dwarf_Op& operation) {
    if (const std::optional<uint64_t> number = RegisterOf(operation)) {
      if (!IsKnownRegister(*number)) return Piece{};
      return PieceOf(IsVectorRegister(*number) ? Piece::Kind::kVector : Piece::Kind::kWord,
                     RegisterTerm(*number));
    }
    Piece piece;
    Dwarf_Block block;
    switch (operation.atom) {
      case DW_OP_stack_value: return PieceOf(Piece::Kind::kWord, Pop().Bits());
      case DW_OP_implicit_value:
        if (dwarf_getlocation_implicit_value(attribute_, &operation, &block) != 0) return piece;
        return Piece{.kind = Piece::Kind::kBytes, .bytes = {block.data, block.data + block.length}};
      case DW_OP_implicit_pointer:
      case DW_OP_GNU_implicit_pointer:
        if (dwarf_getlocation_die(attribute_, &operation, &piece.target) != 0) return piece;
        piece.kind = Piece::Kind::kImplicit;
        piece.target_offset = static_cast<int64_t>(operation.number2);
        return piece;
      default: return std::nullopt;
    }
  }

  Type TypeIn(const Dwarf_Op& operation, Dwarf_Attribute* attribute) {
    Dwarf_Die die;
    return dwarf_getlocation_die(attribute, &operation, &die) == 0 ? TypeOf(die) : Type{.size = 16};
  }

  // The linker leaves zero for what it has discarded.
  static Term AddressInModule(uint64_t address) {
    return address == 0 ? nullptr : ModuleAddress(address);
  }

  Term Indexed(const Dwarf_Op& operation, bool is_address) {
    Dwarf_Attribute value;
    uint64_t number = 0;
    if (dwarf_getlocation_attr(attribute_, &operation, &value) != 0 ||
        (is_address ? dwarf_formaddr(&value, &number) : dwarf_formudata(&value, &number)) != 0) {
      return nullptr;
    }
    return is_address ? AddressInModule(number) : Constant(number);
  }

  // A list from gcc follows every change of these two registers. No other location does.
  Term Based(uint64_t number, uint64_t offset) {
    if (!IsKnownRegister(number)) return nullptr;
    const bool is_exact =
        attribute_ == nullptr || (IsLocationList(*attribute_) && !frame_.point().unit->IsByClang());
    const bool is_of_frame =
        !is_exact && (number == kCpu.stack_pointer ||
                      (number == kCpu.frame_pointer && frame_.KeepsFramePointer()));
    return is_of_frame && !frame_.IsSettled() ? nullptr : Plus(RegisterTerm(number), offset);
  }

  TypedTerm TypedConstant(const Dwarf_Op& operation) {
    Dwarf_Attribute value;
    Dwarf_Block block;
    uint64_t bits = 0;
    if (dwarf_getlocation_attr(attribute_, &operation, &value) != 0 ||
        dwarf_formblock(&value, &block) != 0 || block.length > sizeof bits) {
      return {};
    }
    std::memcpy(&bits, block.data, block.length);
    return TypedTerm::FromBits(Constant(bits), TypeIn(operation, attribute_));
  }

  TypedTerm EntryValue(const Dwarf_Op& operation) {
    Dwarf_Attribute inner;
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (dwarf_getlocation_attr(attribute_, &operation, &inner) != 0 ||
        dwarf_getlocation(&inner, &operations, &count) != 0 || count != 1) {
      return {};
    }
    const bool is_typed = IsRegisterValue(*operations);
    const std::optional<uint64_t> number = is_typed ? operations->number : RegisterOf(*operations);
    if (!number || !IsKnownRegister(*number)) return {};
    return TypedTerm::FromBits(frame_.AtEntry(*number),
                               is_typed ? TypeIn(*operations, &inner) : Type{});
  }

  bool PushLeaf(const Dwarf_Op& operation) {
    const uint8_t atom = operation.atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return Push({Constant(atom - DW_OP_lit0)});
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return Push({Constant(operation.number)});
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
      return Push({Based(atom - DW_OP_breg0, operation.number)});
    if (IsRegisterValue(operation)) {
      return Push(TypedTerm::FromBits(Based(operation.number, 0), TypeIn(operation, attribute_)));
    }
    switch (atom) {
      case DW_OP_bregx: return Push({Based(operation.number, operation.number2)});
      case DW_OP_addr: return Push({AddressInModule(operation.number)});
      case DW_OP_addrx:
      case DW_OP_GNU_addr_index: return Push({Indexed(operation, true)});
      case DW_OP_constx:
      case DW_OP_GNU_const_index: return Push({Indexed(operation, false)});
      case DW_OP_fbreg: return Push({Plus(frame_.Base(), operation.number)});
      case DW_OP_call_frame_cfa: return Push({frame_.Cfa()});
      case DW_OP_const_type:
      case DW_OP_GNU_const_type: return Push(TypedConstant(operation));
      case DW_OP_entry_value:
      case DW_OP_GNU_entry_value: return Push(EntryValue(operation));
      default: return false;
    }
  }

  bool Shuffle(const Dwarf_Op& operation) {
    const auto pick = [&](uint64_t depth) {
      ++copies_;
      return depth < stack_.size() && Push(stack_[stack_.size() - 1 - depth]);
    };
    const auto rotate = [&](int count) {
      if (std::ssize(stack_) >= count)
        std::rotate(stack_.end() - count, stack_.end() - 1, stack_.end());
      return std::ssize(stack_) >= count;
    };
    switch (operation.atom) {
      case DW_OP_dup: return pick(0);
      case DW_OP_over: return pick(1);
      case DW_OP_pick: return pick(operation.number);
      case DW_OP_swap: return rotate(2);
      case DW_OP_rot: return rotate(3);
      case DW_OP_drop: Pop(); return true;
      case DW_OP_nop: return true;
      default: return false;
    }
  }

  Term Dereference(const Term& address, uint64_t size) {
    if (attribute_ == nullptr) return Load(address, size, true);
    const CodeFrame::Safety safety = frame_.SafetyOf(address, size);
    if (safety == CodeFrame::Safety::kOverwritten || size > sizeof(uint64_t)) return nullptr;
    const Object word =
        Object::InMemory(IntegerType(size, false), address, safety == CodeFrame::Safety::kSafe);
    return word.Integer();
  }

  Term ThreadAddress(const Term& offset) {
    return offset ? ThreadLocalAddress(frame_.module(), offset->number) : nullptr;
  }

  // gcc divides an int, or takes its magnitude, as if its register's upper half held its sign.
  // Where that is not so, the result is left out by dividing by zero.
  void GuardSign(size_t operands) {
    if (size_ >= sizeof(uint64_t) || attribute_ == nullptr || frame_.point().unit->IsByClang())
      return;
    for (TypedTerm& operand : std::span(stack_).last(std::min(operands, stack_.size()))) {
      if (operand.encoding != TypedTerm::Encoding::kGeneric || ConstantOf(operand.term)) continue;
      ++copies_;
      operand.term =
          Combine(Arithmetic::kDivide, operand.term,
                  Combine(Arithmetic::kEqual, operand.term, Extend(operand.term, 32, true)));
    }
  }

  bool Transform(const Dwarf_Op& operation) {
    if (operation.atom == DW_OP_div) GuardSign(2);
    if (operation.atom == DW_OP_abs) GuardSign(1);
    const TypedTerm top = Pop();
    const auto stated_type = [&] {
      return operation.number == 0 ? Type{} : TypeIn(operation, attribute_);
    };
    switch (operation.atom) {
      case DW_OP_plus_uconst:
        return Push(
            ApplyBinary(DW_OP_plus, top, {Constant(operation.number)}).value_or(TypedTerm{}));
      case DW_OP_deref: return Push({Dereference(top.term, sizeof(uint64_t))});
      case DW_OP_deref_size: return Push({Dereference(top.term, operation.number)});
      case DW_OP_deref_type:
      case DW_OP_GNU_deref_type:
        return Push(TypedTerm::FromBits(Dereference(top.term, operation.number),
                                        TypeIn(operation, attribute_)));
      case DW_OP_convert:
      case DW_OP_GNU_convert: return Push(top.ConvertedTo(stated_type()));
      case DW_OP_reinterpret:
      case DW_OP_GNU_reinterpret: return Push(TypedTerm::FromBits(top.Bits(), stated_type()));
      case DW_OP_form_tls_address:
      case DW_OP_GNU_push_tls_address: return Push({ThreadAddress(top.term)});
      case DW_OP_abs:
      case DW_OP_mod: copies_ += 2; break;
      case DW_OP_le:
      case DW_OP_ge: ++copies_; break;
      default: break;
    }
    std::optional<TypedTerm> result = ApplyUnary(operation.atom, top);
    if (!result) result = ApplyBinary(operation.atom, Pop(), top);
    return result && Push(*result);
  }

  Dwarf_Attribute* attribute_;
  uint64_t size_;  // of the object
  CodeFrame& frame_;
  std::vector<TypedTerm> stack_;
  int copies_ = 0;
};

// gcc gives a parameter an empty range at the entry, if its first instruction moves it.
Operations FindOperations(Dwarf_Attribute& attribute, const CodeFrame& frame) {
  const uint64_t address = frame.point().address;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0;
       frame.IsAtEntry() &&
       (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &operations, &count)) > 0;) {
    if (start == address || (start < address && address < end)) return {operations, count};
  }
  if (dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) != 1) return {};
  return {operations, count};
}

void Judge(Piece& piece, uint64_t size, CodeFrame& frame) {
  if (piece.kind != Piece::Kind::kMemory) return;
  const CodeFrame::Safety safety = frame.SafetyOf(piece.term, size);
  piece.is_safe = safety == CodeFrame::Safety::kSafe && size != 0;
  if (safety == CodeFrame::Safety::kOverwritten) piece.kind = Piece::Kind::kMissing;
}

}  // namespace

std::vector<Piece> EvaluateLocation(Dwarf_Attribute attribute, uint64_t size, CodeFrame& frame) {
  std::vector<Piece> pieces;
  Operations rest = FindOperations(attribute, frame);
  while (!rest.empty() && rest.size() <= kMostOperations) {
    const auto end = std::ranges::find_if(rest, [](const Dwarf_Op& operation) {
      return operation.atom == DW_OP_piece || operation.atom == DW_OP_bit_piece;
    });
    Piece& piece = pieces.emplace_back(Machine(&attribute, size, frame).Run({rest.begin(), end}));
    if (end == rest.end()) {
      Judge(piece, size, frame);
      break;
    }
    const bool in_bits = end->atom == DW_OP_bit_piece;
    if (in_bits && end->number2 != 0) {
      piece = piece.kind == Piece::Kind::kWord
                  ? Piece{.kind = piece.kind,
                          .term = Combine(Arithmetic::kShiftRight, piece.term, end->number2)}
                  : Piece{};
    }
    piece.bits = std::min(end->number, Piece::kAllTheRest) * (in_bits ? 1 : 8);
    Judge(piece, (piece.bits + 7) / 8, frame);
    rest = {end + 1, rest.end()};
  }
  return pieces;
}

Term EvaluateFrameRule(const DwarfExpression& rule, CodeFrame& frame) {
  return rule.size() <= kMostOperations ? Machine(nullptr, 0, frame).Run(rule).term : nullptr;
}

Term ThreadLocalAddress(const ProbedModule& module, uint64_t place) {
  const std::optional<int64_t> distance = module.ThreadDataOffset(place);
  return distance ? Plus(MakeTerm({.kind = TermNode::Kind::kThreadPointer}), *distance) : nullptr;
}

}  // namespace weft
// NOLINTEND(misc-no-recursion)
