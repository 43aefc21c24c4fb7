#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/mapping.h"
#include "base/status.h"

namespace weft {

// A signal does not say whether it was sent to weft alone or to a whole process group or cgroup.
// The witness is an idle child that keeps to the command's process group, and counts what reaches
// it: a signal that the witness got, the command got too.
class SignalWitness {
 public:
  // `signals` must be blocked already, and weft must still have one thread.
  static Result<std::unique_ptr<SignalWitness>> Start(const sigset_t& signals,
                                                      const std::vector<std::string>& command);
  ~SignalWitness();

  // Moves the witness after a command that has left weft's process group.
  void KeepCompanyWith(int pid) const;

  // Uses up one sighting of the signal, if there is one.
  bool TakeSighting(int signal_number);

  // Drops old sightings, of signals that were not sent to weft as well.
  void ForgetBefore(uint64_t time_ns);

 private:
  struct Shared;

  [[noreturn]] static void Watch(sigset_t signals, Shared& shared);
  Shared& shared() const { return *static_cast<Shared*>(memory_.data()); }
  void CatchUp() const;

  int pid_ = -1;
  Mapping memory_;
  std::array<uint64_t, NSIG> taken_{};
};

}  // namespace weft
