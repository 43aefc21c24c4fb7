#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/status.h"
#include "runtime/shared_area.h"
#include "trace/module_patcher.h"

namespace weft {

// A request that has been taken from a mailbox. Its thread waits until this answers.
class Mail final : public PatchHost {
 public:
  // Waits for the thread end when `cancelled` is set.
  Mail(Mailbox& mailbox, const std::atomic<bool>& cancelled)
      : mailbox_(&mailbox),
        request_(mailbox.request),
        sender_(mailbox.thread),
        cancelled_(cancelled) {}
  Mail(const Mail&) = delete;
  ~Mail() override { Answer(); }

  Request request() const { return request_; }
  const ThreadIdentity& sender() const { return sender_; }

  // Lets waits end with the thread.
  void SetThread(int tid) { tid_ = tid; }

  Result<uint64_t> MapStubs(uint64_t hint, uint64_t size) override;
  void UnmapStubs(size_t table_index) override;
  Status WhileHeld(const std::function<Status()>& write) override;

  // Has the process name weft as one that Yama is to let in. False if it cannot.
  bool AskForAccess();

  // Tells the runtime that what it asked for was not done.
  void Refuse() { mailbox_->refused = true; }
  void Answer();

 private:
  Result<uint64_t> Give(Order order, uint64_t first = 0, uint64_t second = 0);

  Mailbox* mailbox_;  // null once answered
  Request request_;
  ThreadIdentity sender_;
  const std::atomic<bool>& cancelled_;
  int tid_ = 0;
};

}  // namespace weft
