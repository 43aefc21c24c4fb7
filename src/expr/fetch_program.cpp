#include "expr/fetch_program.h"

#include <algorithm>
#include <utility>

#include "expr/cpu.h"
#include "format/value_block.h"
#include "runtime/site_abi.h"

// NOLINTBEGIN(misc-no-recursion): terms are trees, of a size that their makers bound.
namespace weft {
namespace {

using TermKind = TermNode::Kind;

constexpr int64_t kWidestGap = 64;  // between two parts of one read
constexpr int64_t kFurthestOperand = 1 << 30;
constexpr size_t kInputsKeptForRegisters = 56;
constexpr size_t kMostData = kMostPayloadSlots * kTextInSlot;
constexpr size_t kMostStoredBytes = 64 << 10;

std::optional<Operand> AddressOperand(const Term& address, Operand::Kind kind, uint32_t size) {
  const auto [base, offset] = SplitAddress(address);
  if (!base || std::abs(offset) > kFurthestOperand) return std::nullopt;
  Operand operand{.kind = kind, .size = static_cast<uint8_t>(size), .number = offset};
  operand.in_module = base->kind == TermKind::kModuleAddress;
  if (operand.in_module) return operand;
  if (base->kind != TermKind::kRegister || base->number >= kCpu.general_registers)
    return std::nullopt;
  operand.base = base->number;
  return operand;
}

// If one instruction or so can push it.
std::optional<Operand> OperandOf(const Term& term) {
  switch (term->kind) {
    case TermKind::kConstant: return Operand{.number = static_cast<int64_t>(term->number)};
    case TermKind::kRegister:
      return Operand{.kind = Operand::Kind::kRegister,
                     .base = static_cast<uint8_t>(term->number),
                     .skipped_bytes = static_cast<uint8_t>(term->size)};
    case TermKind::kLoad:
      if (!term->is_safe) return std::nullopt;
      return AddressOperand(term->operands[0], Operand::Kind::kMemory, term->size);
    default: return AddressOperand(term, Operand::Kind::kAddress, sizeof(uint64_t));
  }
}

size_t StackNeededFor(const Term& term) {
  size_t most = 1;
  for (size_t i = 0; !term->IsFetched() && i < term->operands.size(); ++i) {
    most = std::max(most, i + StackNeededFor(term->operands[i]));
  }
  return most;
}

std::optional<Fetch> CompilePlain(const HitRequest& request) {
  if (request.condition || request.stack_size != 0 || request.values.size() > kMostSiteValues) {
    return std::nullopt;
  }
  Fetch fetch;
  for (const Shape& value : request.values) {
    const bool is_word = value.kind >= Shape::Kind::kSigned && value.kind <= Shape::Kind::kFloat;
    const std::optional<Operand> operand = is_word ? OperandOf(value.term) : std::nullopt;
    if (!operand) return std::nullopt;
    fetch.operands.push_back(*operand);
    fetch.plain.push_back({{value.name, value.field_type()}, value.bits});
  }
  return fetch;
}

// Takes all terms twice: first to learn what they need, and then to say where that will be.
class FetchCompiler {
 public:
  void Gather(const Term& term) {
    if (!term->IsFetched()) {
      for (const Term& operand : term->operands) Gather(operand);
    } else if (!AddInput(term)) {
      AddRead(term);
    }
  }

  // After all else has been gathered.
  void Spare(ConstantData constants) {
    const Term start = ModuleAddress(constants.address);
    const auto needs_kernel = [](const Read& read) {
      return read.op == FetchOp::kRead || read.op == FetchOp::kReadText;
    };
    if (!std::ranges::any_of(reads_, needs_kernel) || !AddInput(start)) return;
    header_.constants_input = InputOf(start).value_or(0);
    header_.constants_size = constants.size;
  }

  // False if it does not fit.
  bool LayOut() {
    size_ = inputs_offset() + (inputs_.size() * sizeof(uint64_t));
    for (Read& read : reads_) read.offset = std::exchange(size_, size_ + (read.end - read.start));
    return size_ <= kMostData && reads_.size() <= kMostFetchReads &&
           inputs_.size() <= kMostFetchInputs;
  }

  size_t size() const { return size_; }
  size_t read_count() const { return reads_.size(); }
  uint16_t inputs_offset() const {
    return (((reads_.size() + 1) * sizeof(ValidEnd)) + 7) & ~size_t{7};
  }

  Term Bind(const Term& whole) const {
    return weft::Bind(whole, [this](const Term& term) { return PlaceOf(term); });
  }

  void Emit(FetchStep step) { steps_.Fixed(step); }

  void EmitValue(const Term& bound) {
    for (const Term& operand : bound->operands) EmitValue(operand);
    switch (bound->kind) {
      case TermKind::kConstant: return Emit({.op = FetchOp::kConstant, .number = bound->number});
      case TermKind::kInteger:
        return Emit({FetchOp::kCalculate, static_cast<uint8_t>(bound->number)});
      case TermKind::kSelect: return Emit({FetchOp::kSelect});
      default:
        return Emit(
            {FetchOp::kData, bound->read, static_cast<uint16_t>(bound->number), bound->size});
    }
  }

  // Those before `end` that are still to be done, with one system call for each level of pointers.
  void EmitReads(size_t end) {
    for (int level = 1;
         std::any_of(reads_.data(), reads_.data() + end, [](const Read& r) { return !r.is_done; });
         ++level) {
      bool waits = false;
      for (size_t i = 0; i < end; ++i) {
        Read& read = reads_[i];
        if (read.level != level || std::exchange(read.is_done, true)) continue;
        if (read.op == FetchOp::kStore) {
          Emit({FetchOp::kThreadPointer});
        } else {
          EmitValue(read.base ? Plus(Bind(read.base), read.start) : Constant(read.start));
        }
        Emit({read.op, static_cast<uint8_t>(i + 1), static_cast<uint16_t>(read.offset),
              static_cast<uint32_t>(read.end - read.start)});
        waits = waits || read.op == FetchOp::kRead || read.op == FetchOp::kReadText;
      }
      if (waits) Emit({FetchOp::kFlush});
    }
  }

  Fetch Finish() {
    Emit({FetchOp::kEnd});
    Fetch fetch;
    for (const Term& input : inputs_)
      fetch.operands.push_back(OperandOf(input).value_or(Operand{}));
    ByteWriter program;
    header_.size = size_;
    header_.inputs_offset = inputs_offset();
    header_.inputs = inputs_.size();
    program.Fixed(header_);
    fetch.program = program.bytes() + steps_.bytes();
    return fetch;
  }

 private:
  struct Read {
    FetchOp op{};
    Term base;
    int64_t start = 0;
    int64_t end = 0;
    int level = 1;
    size_t offset = 0;
    bool is_done = false;
  };

  static Read ReadFor(const Term& term) {
    if (term->kind == TermKind::kThreadPointer)
      return {.op = FetchOp::kStore, .end = sizeof(uint64_t)};
    FetchOp op = term->is_text ? FetchOp::kReadText : FetchOp::kRead;
    if (term->is_safe) op = FetchOp::kCopy;
    if (term->kind == TermKind::kSaved) op = FetchOp::kRecall;
    const auto [base, offset] = SplitAddress(term->operands[0]);
    if (offset > kFurthestOperand || offset < -kFurthestOperand)
      return {op, term->operands[0], 0, term->size};
    return {op, base, offset, offset + term->size};
  }

  std::optional<size_t> InputOf(const Term& term) const {
    const auto found =
        std::ranges::find_if(inputs_, [&](const Term& known) { return SameTerm(known, term); });
    return found != inputs_.end() ? std::optional<size_t>(found - inputs_.begin()) : std::nullopt;
  }

  bool AddInput(const Term& term) {
    if (InputOf(term)) return true;
    const bool is_full = inputs_.size() + kInputsKeptForRegisters >= kMostFetchInputs;
    if (!OperandOf(term) || (is_full && term->kind == TermKind::kLoad)) return false;
    inputs_.push_back(term);
    return true;
  }

  size_t IndexOf(const Read& wanted, int64_t slack) const {
    const bool may_share = wanted.op == FetchOp::kRead || wanted.op == FetchOp::kCopy;
    return std::ranges::find_if(reads_,
                                [&](const Read& read) {
                                  if (read.op != wanted.op || !SameTerm(read.base, wanted.base))
                                    return false;
                                  if (!may_share)
                                    return read.start == wanted.start && read.end == wanted.end;
                                  return slack == 0
                                             ? wanted.start >= read.start && wanted.end <= read.end
                                             : wanted.start <= read.end + slack &&
                                                   wanted.end >= read.start - slack;
                                }) -
           reads_.begin();
  }

  int LevelOf(const Term& term) const {
    if (!term) return 0;
    if (term->IsFetched()) return InputOf(term) ? 0 : reads_[IndexOf(ReadFor(term), 0)].level;
    int level = 0;
    for (const Term& operand : term->operands) level = std::max(level, LevelOf(operand));
    return level;
  }

  void AddRead(const Term& term) {
    Read wanted = ReadFor(term);
    if (wanted.base) Gather(wanted.base);
    wanted.level = LevelOf(wanted.base) + 1;
    const size_t index = IndexOf(wanted, kWidestGap);
    if (index == reads_.size()) return reads_.push_back(wanted);
    reads_[index].start = std::min(reads_[index].start, wanted.start);
    reads_[index].end = std::max(reads_[index].end, wanted.end);
  }

  Term PlaceOf(const Term& term) const {
    if (const std::optional<size_t> input = InputOf(term)) {
      return MakeTerm({.kind = TermKind::kData,
                       .size = term->kind == TermKind::kLoad ? term->size : 8,
                       .number = inputs_offset() + (*input * sizeof(uint64_t))});
    }
    const Read wanted = ReadFor(term);
    const size_t index = IndexOf(wanted, 0);
    return MakeTerm({.kind = TermKind::kData,
                     .read = static_cast<uint8_t>(index + 1),
                     .size = static_cast<uint32_t>(wanted.end - wanted.start),
                     .number = reads_[index].offset + (wanted.start - reads_[index].start)});
  }

  std::vector<Term> inputs_;
  std::vector<Read> reads_;
  size_t size_ = 0;
  FetchHeader header_;
  ByteWriter steps_;
};

}  // namespace

std::string_view ObstacleInCondition(const Term& term) {
  // Two more for the key beneath a value that is saved, and for a read's displacement.
  const bool is_deep = StackNeededFor(term) + 2 > kDeepestFetchStack;
  if (is_deep || AnyPart(term, [](const TermNode& node) { return node.kind == TermKind::kReal; })) {
    return "takes a computation that weft cannot do inside the program";
  }
  return ObstacleInStub(term);
}

std::string_view ObstacleInStub(const Term& term) {
  constexpr uint64_t kFirstWideOnlyVector = 67;
  if (term->kind == TermKind::kRegister && term->size != 0 &&
      term->number >= kFirstWideOnlyVector) {
    return "is in the upper half of an AVX-512 register";
  }
  for (const Term& operand : term->operands) {
    const std::string_view obstacle =
        (term->IsFetched() ? ObstacleInCondition : ObstacleInStub)(operand);
    if (!obstacle.empty()) return obstacle;
  }
  return "";
}

std::optional<Fetch> CompileFetch(HitRequest request) {
  if (std::optional<Fetch> plain = CompilePlain(request)) return plain;
  FetchCompiler compiler;
  if (request.stack_size != 0) {
    for (unsigned number = 0; number < kCpu.general_registers; ++number)
      compiler.Gather(RegisterTerm(number));
    compiler.Gather(ModuleAddress(request.address));
  }
  if (request.condition) compiler.Gather(request.condition);
  const size_t condition_reads = compiler.read_count();
  for (Shape& value : request.values)
    value.ForEachTerm([&](const Term& term) { compiler.Gather(term); });
  compiler.Spare(request.constants);
  if (!compiler.LayOut() || request.values.size() > ValueBlockEncoder::kMostFields)
    return std::nullopt;

  if (request.condition) {
    compiler.EmitReads(condition_reads);
    compiler.EmitValue(compiler.Bind(request.condition));
    compiler.Emit({FetchOp::kRequire});
  }
  compiler.EmitReads(compiler.read_count());
  if (request.stack_size != 0) {
    compiler.EmitValue(compiler.Bind(RegisterTerm(kCpu.stack_pointer)));
    compiler.Emit({.op = FetchOp::kStack, .number = request.stack_size});
  }
  for (Shape& value : request.values)
    value.ForEachTerm([&](Term& term) { term = compiler.Bind(term); });
  Fetch fetch = compiler.Finish();
  fetch.decoder = std::make_shared<HitDecoder>(std::move(request.values), compiler.size());
  if (request.stack_size != 0) fetch.registers_offset = compiler.inputs_offset();
  if (fetch.decoder->most_bytes() > kMostStoredBytes) return std::nullopt;
  return fetch;
}

Fetch CompileSaving(const std::vector<std::pair<Term, Term>>& keys_and_values) {
  FetchCompiler compiler;
  for (const auto& [key, value] : keys_and_values) {
    compiler.Gather(key);
    compiler.Gather(value);
  }
  compiler.LayOut();
  for (const auto& [key, value] : keys_and_values) {
    compiler.EmitValue(compiler.Bind(key));
    compiler.EmitValue(compiler.Bind(value));
    compiler.Emit({FetchOp::kSave});
  }
  compiler.Emit({FetchOp::kConstant});
  compiler.Emit({FetchOp::kRequire});
  return compiler.Finish();
}

}  // namespace weft
// NOLINTEND(misc-no-recursion)
