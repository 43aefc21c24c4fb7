// A seccomp filter can kill a program for a system call that only weft would make. So the filters
// that a program installs are copied, and each call of weft's is first put to the copies.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <array>
#include <cstdint>

namespace weft {

class FilterMachine {
 public:
  explicit FilterMachine(const seccomp_data& call) : call_(call) {}

  // The filter's verdict. Anything that the kernel would have rejected kills.
  uint32_t Run(const sock_filter* code, uint32_t length) {
    for (uint32_t next = 0; next < length; ++next) {
      const sock_filter& step = code[next];
      const uint32_t operand = BPF_SRC(step.code) == BPF_X ? x_ : step.k;
      switch (BPF_CLASS(step.code)) {
        case BPF_LD: a_ = Load(step); break;
        case BPF_LDX: x_ = Load(step); break;
        case BPF_ST: memory_[step.k % BPF_MEMWORDS] = a_; break;
        case BPF_STX: memory_[step.k % BPF_MEMWORDS] = x_; break;
        case BPF_ALU: a_ = Compute(BPF_OP(step.code), operand); break;
        case BPF_JMP: next += Skip(step, operand) % BPF_MAXINSNS; break;
        case BPF_RET: return BPF_RVAL(step.code) == BPF_A ? a_ : step.k;
        default: BPF_MISCOP(step.code) == BPF_TAX ? x_ = a_ : a_ = x_;
      }
    }
    return SECCOMP_RET_KILL;
  }

 private:
  uint32_t Load(const sock_filter& step) const {
    uint32_t word = 0;
    switch (BPF_MODE(step.code)) {
      case BPF_ABS:
        if (step.k <= sizeof call_ - sizeof word) {
          __builtin_memcpy(&word, reinterpret_cast<const char*>(&call_) + step.k, sizeof word);
        }
        return word;
      case BPF_LEN: return sizeof call_;
      case BPF_MEM: return memory_[step.k % BPF_MEMWORDS];
      default: return step.k;
    }
  }

  uint32_t Compute(uint32_t operation, uint32_t operand) const {
    switch (operation) {
      case BPF_ADD: return a_ + operand;
      case BPF_SUB: return a_ - operand;
      case BPF_MUL: return a_ * operand;
      case BPF_DIV: return operand == 0 ? 0 : a_ / operand;
      case BPF_OR: return a_ | operand;
      case BPF_AND: return a_ & operand;
      case BPF_XOR: return a_ ^ operand;
      case BPF_LSH: return a_ << (operand % 32);
      case BPF_RSH: return a_ >> (operand % 32);
      default: return 0 - a_;
    }
  }

  uint32_t Skip(const sock_filter& step, uint32_t operand) const {
    switch (BPF_OP(step.code)) {
      case BPF_JEQ: return a_ == operand ? step.jt : step.jf;
      case BPF_JGT: return a_ > operand ? step.jt : step.jf;
      case BPF_JGE: return a_ >= operand ? step.jt : step.jf;
      case BPF_JSET: return (a_ & operand) != 0 ? step.jt : step.jf;
      default: return step.k;
    }
  }

  const seccomp_data& call_;
  uint32_t a_ = 0;
  uint32_t x_ = 0;
  std::array<uint32_t, BPF_MEMWORDS> memory_{};
};

// Those of all of a process's threads, whether or not the kernel took them: that errs on the safe
// side. Each filter follows an entry whose `k` is its length.
struct SeccompFilters {
  static constexpr uint32_t kCapacity = 32768;  // the kernel's own limit

  uint32_t used;  // above kCapacity once a filter did not fit
  std::array<sock_filter, kCapacity> code;

  void Add(const sock_filter* filter, uint32_t length) {
    const uint32_t start = __atomic_fetch_add(&used, length + 1, __ATOMIC_SEQ_CST);
    if (start + length >= kCapacity) return;
    for (uint32_t i = 0; i < length; ++i) code[start + 1 + i] = filter[i];
    __atomic_store_n(&code[start].k, length, __ATOMIC_RELEASE);
  }

  bool Allow(const seccomp_data& call) const {
    const uint32_t end = __atomic_load_n(&used, __ATOMIC_ACQUIRE);
    if (end > kCapacity) return false;
    for (uint32_t at = 0; at < end;) {
      const uint32_t length = __atomic_load_n(&code[at++].k, __ATOMIC_ACQUIRE);
      if (length == 0) break;  // still being copied, and so not yet in force
      if (length > end - at) return false;
      const uint32_t action = FilterMachine(call).Run(&code[at], length) & SECCOMP_RET_ACTION_FULL;
      if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG) return false;
      at += length;
    }
    return true;
  }
};

}  // namespace weft
