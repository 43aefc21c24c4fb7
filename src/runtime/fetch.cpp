// Runs a probe's fetch program.
#include <algorithm>
#include <new>

#include "runtime/fetch_abi.h"
#include "runtime/runtime.h"
#include "runtime/safe_reads.h"

namespace weft::runtime {
namespace {

constexpr uint32_t kReadsInBatch = 16;
constexpr uint32_t kStackPieceSize = 2048;
constexpr uint64_t kFirstPage = 4096;

uint64_t Scramble(uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return word ^ (word >> 29);
}

// What was saved before the patches last changed may be of a frame that has ended unseen.
struct SavedPlace {
  explicit SavedPlace(uint64_t key)
      : seal(Scramble(key ^ Settings().patched_ns)),
        slot(weft_state.saved_words[Scramble(key) % weft_state.saved_words.size()]) {}

  uint64_t seal;
  SavedWord& slot;
};

void Save(uint64_t key, uint64_t value) {
  const SavedPlace place(key);
  place.slot.value.store(value, std::memory_order_relaxed);
  place.slot.check.store(place.seal ^ Scramble(value), std::memory_order_relaxed);
}

// Threads take no lock, so a slot that two have written at once fails its check.
bool Recall(uint64_t key, uint64_t& value) {
  const SavedPlace place(key);
  value = place.slot.value.load(std::memory_order_relaxed);
  return place.slot.check.load(std::memory_order_relaxed) == (place.seal ^ Scramble(value));
}

struct FilledPiece {
  StackPiece head;
  std::array<char, kStackPieceSize> bytes;
};

// A thread's stack ends below its control block.
void LogStack(uint32_t id, uint64_t stack_pointer, uint64_t size, FilledPiece& piece) {
  size = std::min(size, ThreadPointer() - stack_pointer);
  for (uint32_t offset = 0; offset < size; offset += kStackPieceSize) {
    iovec into{piece.bytes.data(), std::min<uint64_t>(kStackPieceSize, size - offset)};
    const iovec from{At<char>(stack_pointer + offset), into.iov_len};
    ReadSafely(&into, &from, 1);
    piece.head = {0, static_cast<uint16_t>(into.iov_len), offset, stack_pointer};
    LogBytes(id, {reinterpret_cast<const char*>(&piece),
                  static_cast<uint32_t>(sizeof piece.head + into.iov_len)});
    if (into.iov_len < kStackPieceSize) return;
  }
}

class FetchMachine {
 public:
  FetchMachine(uint32_t id, char* data, uint64_t constants, uint64_t constants_size)
      : id_(id), data_(data), constants_(constants), constants_size_(constants_size) {}

  // False if there is to be no event.
  bool Run(const char* steps) {
    for (FetchStep step;; steps += sizeof step) {
      __builtin_memcpy(&step, steps, sizeof step);
      switch (step.op) {
        case FetchOp::kConstant: Push(step.number); break;
        case FetchOp::kData: PushData(step); break;
        case FetchOp::kThreadPointer: Push(ThreadPointer()); break;
        case FetchOp::kCalculate: Combine(static_cast<Arithmetic>(step.index)); break;
        case FetchOp::kSelect: Select(); break;
        case FetchOp::kFlush: Flush(); break;
        case FetchOp::kSave:
          depth_ -= 2;
          Save(stack_[depth_], stack_[depth_ + 1]);
          break;
        case FetchOp::kRequire:
          if (Pop() == 0 || is_spoilt_) return false;
          break;
        case FetchOp::kStack: LogStack(id_, Pop(), step.number, piece_); break;
        case FetchOp::kEnd: return true;
        default: Fill(step);
      }
    }
  }

 private:
  ValidEnd& EndOf(uint8_t read) { return reinterpret_cast<ValidEnd*>(data_)[read]; }
  void Push(uint64_t value) { stack_[depth_++] = value; }
  uint64_t Pop() { return stack_[--depth_]; }

  // The data is followed by a spare word.
  void PushData(const FetchStep& step) {
    uint64_t word = 0;
    __builtin_memcpy(&word, data_ + step.offset, sizeof word);
    if (step.offset + step.size > EndOf(step.index)) is_spoilt_ = true;
    Push(word & (UINT64_MAX >> (64 - (8 * step.size))));
  }

  void Combine(Arithmetic operation) {
    const uint64_t right = Pop();
    uint64_t& left = stack_[depth_ - 1];
    if (!Calculate(operation, left, right, left)) is_spoilt_ = true;
  }

  void Select() {
    depth_ -= 2;
    stack_[depth_ - 1] = stack_[stack_[depth_ - 1] != 0 ? depth_ : depth_ + 1];
  }

  void Fill(const FetchStep& step) {
    const uint64_t source = Pop();
    EndOf(step.index) = step.offset;
    if (is_spoilt_) {
      is_spoilt_ = false;
    } else if (step.op == FetchOp::kRecall) {
      uint64_t value = 0;
      if (Recall(source, value)) return Take(step, &value);
      Note(Mishap::kValueForgotten);
    } else if (step.op == FetchOp::kStore) {
      Take(step, &source);
    } else if (step.op == FetchOp::kCopy || IsConstant(source, step.size)) {
      Take(step, At<const char>(source));
    } else if (source >= kFirstPage) {
      if (queued_ == kReadsInBatch) Flush();
      into_[queued_] = {data_ + step.offset, step.size};
      from_[queued_] = {At<char>(source), step.size};
      reads_[queued_++] = {step.index, step.op == FetchOp::kReadText};
    }
  }

  bool IsConstant(uint64_t address, uint32_t size) const {
    return address - constants_ < constants_size_ && address - constants_ + size <= constants_size_;
  }

  void Take(const FetchStep& step, const void* bytes) {
    CopyBytes(data_ + step.offset, bytes, step.size);
    EndOf(step.index) += step.size;
  }

  void Flush() {
    ReadSafely(into_.data(), from_.data(), queued_);
    for (uint32_t i = 0; i < queued_; ++i) {
      const auto* bytes = static_cast<const char*>(into_[i].iov_base);
      const uint64_t size = into_[i].iov_len;
      uint64_t at = reads_[i].is_text && size < from_[i].iov_len ? 0 : size;
      while (at < size && bytes[at] != '\0') ++at;
      EndOf(reads_[i].index) += at < size ? from_[i].iov_len : size;
    }
    queued_ = 0;
  }

  struct QueuedRead {
    uint8_t index;
    bool is_text;
  };

  const uint32_t id_;
  char* const data_;
  const uint64_t constants_;
  const uint64_t constants_size_;
  uint32_t depth_ = 0;
  uint32_t queued_ = 0;
  bool is_spoilt_ = false;
  std::array<uint64_t, kDeepestFetchStack> stack_;
  std::array<iovec, kReadsInBatch> into_;
  std::array<iovec, kReadsInBatch> from_;
  std::array<QueuedRead, kReadsInBatch> reads_;
  FilledPiece piece_;
};

static_assert(sizeof(FetchMachine) + (kMostPayloadSlots * kTextInSlot) + sizeof(uint64_t) <=
              sizeof(FetchScratch::bytes));

void RunIn(char* scratch, uint32_t id, const uint64_t* words) {
  const char* program = At<const char>(words[0]);
  FetchHeader header;
  __builtin_memcpy(&header, program, sizeof header);
  auto* data = scratch + sizeof(FetchMachine);
  const uint32_t input_bytes = header.inputs * sizeof(uint64_t);
  *reinterpret_cast<ValidEnd*>(data) = header.inputs_offset + input_bytes;
  CopyBytes(data + header.inputs_offset, words + 1, input_bytes);
  auto* machine = new (scratch)
      FetchMachine(id, data, words[1 + header.constants_input], header.constants_size);
  if (machine->Run(program + sizeof header)) LogBytes(id, {data, header.size});
}

[[gnu::noinline]] void RunOnStack(uint32_t id, const uint64_t* words) {
  FetchScratch scratch;
  RunIn(scratch.bytes.data(), id, words);
}

FetchScratch* TakeScratch(volatile uint64_t& witness) {
  const uint64_t first = Scramble(ThreadPointer());
  for (uint64_t i = 0; i < weft_state.scratch.size(); ++i) {
    FetchScratch& scratch = weft_state.scratch[(first + i) % weft_state.scratch.size()];
    witness = reinterpret_cast<uint64_t>(&scratch);
    uint64_t free = 0;
    if (!scratch.witness.compare_exchange_strong(free, reinterpret_cast<uint64_t>(&witness),
                                                 std::memory_order_acq_rel))
      continue;
    scratch.thread.store(ThreadPointer(), std::memory_order_relaxed);
    return &scratch;
  }
  witness = 0;
  return nullptr;
}

void FreeScratch(FetchScratch& scratch) {
  scratch.thread.store(0, std::memory_order_relaxed);
  scratch.witness.store(0, std::memory_order_release);
}

// A signal handler that leaves by longjmp abandons the hit that it interrupted, with its block.
[[gnu::noinline]] void ReclaimScratch() {
  for (FetchScratch& scratch : weft_state.scratch) {
    // Nothing changes before the last step, as this too may be abandoned.
    uint64_t witness = scratch.witness.load(std::memory_order_acquire);
    if (witness == 0 || scratch.thread.load(std::memory_order_relaxed) != ThreadPointer()) continue;
    uint64_t seen = 0;
    iovec into{&seen, sizeof seen};
    const iovec from{At<char>(witness), sizeof seen};
    ReadSafely(&into, &from, 1);
    if (into.iov_len == sizeof seen && seen != reinterpret_cast<uint64_t>(&scratch))
      scratch.witness.compare_exchange_strong(witness, 0, std::memory_order_release);
  }
}

}  // namespace

void RunFetch(uint32_t id, const uint64_t* words) {
  volatile uint64_t witness = 0;
  FetchScratch* scratch = TakeScratch(witness);
  if (scratch == nullptr) {
    ReclaimScratch();
    scratch = TakeScratch(witness);
  }
  if (scratch == nullptr) return RunOnStack(id, words);
  RunIn(scratch->bytes.data(), id, words);
  FreeScratch(*scratch);
}

}  // namespace weft::runtime
