#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/unique_fd.h"
#include "sample/tracefs.h"
#include "sample/trap.h"

namespace weft {

inline constexpr std::string_view kTrapGroup = "weft";

// The uprobes and kprobes that one feed has defined in tracefs. They go with this object, which
// must outlive their perf events.
//
// Each is named OWNER_NUMBER, where OWNER holds the recorder's pid and start time. Those mean
// nothing in another pid namespace, so an owner shows that it lives by a lock on one byte of the
// file of definitions, which every mount of tracefs shares.
class TrapDefinitions {
 public:
  explicit TrapDefinitions(Tracefs tracefs) : tracefs_(std::move(tracefs)) {}
  TrapDefinitions(const TrapDefinitions&) = delete;
  ~TrapDefinitions();

  static Status CheckUprobes(const Tracefs& tracefs);
  static Status CheckKprobes(const Tracefs& tracefs);

  // Removes the definitions whose owners are dead.
  static void Sweep(const Tracefs& tracefs);

  // The format has one field for each fetch, and then perhaps a sentinel: a string that is missing
  // only if those before it used up all the room, in which case the last of them was cut.
  Result<TraceFormat> Define(const Trap& trap);

  // Hits of the kprobes, by any task, that the kernel could not handle.
  uint64_t CountMissed() const;

 private:
  struct Table {
    std::string_view file;
    UniqueFd fd;  // holds the lock
    std::string owner;
    std::vector<std::string> names;
  };

  Status Claim(Table& table);
  std::string Command(const Trap& trap, std::string_view name) const;
  Status ExplainRejection(const Trap& trap, std::string_view name, int error) const;

  Tracefs tracefs_;
  Table uprobes_{"uprobe_events"};
  Table kprobes_{"kprobe_events"};
};

}  // namespace weft
