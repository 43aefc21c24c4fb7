#include "trace/mail.h"

#include "base/clock.h"
#include "base/files.h"
#include "process/procfs.h"
#include "rings/futex.h"

namespace weft {
namespace {

Status StoppedWaiting() {
  return Failure("the program stopped waiting for weft; do not stop weft while it records");
}

}  // namespace

Result<uint64_t> Mail::Give(Order order, uint64_t first, uint64_t second) {
  mailbox_->order = order;
  mailbox_->operands = {first, second};
  MailState taken = MailState::kTaken;
  if (!mailbox_->state.compare_exchange_strong(taken, MailState::kOrdered)) return StoppedWaiting();
  WakeWaiters(mailbox_->state);
  for (int waits = 0; mailbox_->state == MailState::kOrdered; ++waits) {
    if (cancelled_) return absl::CancelledError("the recording has ended");
    if (waits > 0 && !IsRunning(tid_)) return StoppedWaiting();
    AwaitChange(mailbox_->state, MailState::kOrdered, 20 * kMillisecond);
  }
  const int64_t result = mailbox_->result;
  if (!IsSystemCallError(result)) return result;
  return Failure(
      "it cannot map memory: {}; check `ulimit -v`, and that its seccomp filter allows "
      "executable mappings",
      ErrnoText(static_cast<int>(-result)));
}

Result<uint64_t> Mail::MapStubs(uint64_t hint, uint64_t size) {
  return Give(Order::kMapStubs, hint, size);
}

void Mail::UnmapStubs(size_t table_index) { Give(Order::kUnmapStubs, table_index).IgnoreError(); }

bool Mail::AskForAccess() {
  return ReadNumberFile("/proc/sys/kernel/yama/ptrace_scope") == 1 &&
         sender_.in_other_namespace == 0 && Give(Order::kAllowTracer).ok();
}

Status Mail::WhileHeld(const std::function<Status()>& write) {
  MailState taken = MailState::kTaken;
  if (!mailbox_->state.compare_exchange_strong(taken, MailState::kWriting)) return StoppedWaiting();
  Status status = write();
  mailbox_->state = MailState::kTaken;
  return status;
}

void Mail::Answer() {
  Mailbox* mailbox = std::exchange(mailbox_, nullptr);
  if (mailbox == nullptr) return;
  // An order that is still open may yet be carried out, and its thread then gives up by itself.
  MailState state = MailState::kTaken;
  if (!mailbox->state.compare_exchange_strong(state, MailState::kAnswered) &&
      (state == MailState::kAbandoned || (state == MailState::kOrdered && !cancelled_))) {
    mailbox->state = MailState::kFree;
  }
  WakeWaiters(mailbox->state);
}

}  // namespace weft
