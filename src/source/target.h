#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/options.h"
#include "base/status.h"

namespace weft {

// What is to be recorded.
struct Target {
  enum class Kind : uint8_t { kCommand, kProcesses, kThreads, kCgroup, kSystem };

  // Whether it is made of tasks, as opposed to whatever runs on the CPUs.
  bool IsTasks() const { return kind != Kind::kCgroup && kind != Kind::kSystem; }
  std::string Describe() const;

  Kind kind = Kind::kCommand;
  std::vector<int> ids;  // pids or tids; for a command, its pid once it is held
  std::vector<std::string> command;
  std::string cgroup;  // its directory
};

class TargetOptions {
 public:
  void Declare(Options& options);

  // Checks that exactly one kind of target is named, and that it exists.
  Result<Target> Resolve(std::vector<std::string> command) const;

 private:
  std::vector<int> pids_;
  std::vector<int> tids_;
  std::string cgroup_;
  bool system_wide_ = false;
};

}  // namespace weft
