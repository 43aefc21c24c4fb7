// A library that is loaded and patched in the test's own process, with a runtime that keeps a list.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "patch/planner.h"

namespace weft::testing {

class PatchedLibrary {
 public:
  struct Event {
    std::string text;  // "enter f", "return f", "tail f", "untimed f", or "hook KIND RAX"
    uint64_t stack_pointer = 0;
  };

  struct Steps {
    int in_stubs = 0;
    int in_library = 0;
    std::vector<uint64_t> lost;  // where libgcc did not unwind to the caller, with its registers
  };

  explicit PatchedLibrary(const std::string& path);
  PatchedLibrary(const PatchedLibrary&) = delete;
  ~PatchedLibrary();

  Planner& planner() { return *planner_; }
  uint64_t bias() const { return bias_; }
  const LinkedPatch& patch() const { return patch_; }

  // At most once. Value sites need the entry of a real runtime.
  std::shared_ptr<const PatchPlan> Apply(const PatchRequest& request, uint64_t value_entry = 0);

  long Call(const char* function, long argument);

  // Calls it one instruction at a time, and unwinds from each.
  Steps Step(const char* function, long argument);

  // Calls `on_step` from a signal handler after each instruction, wherever that is.
  void StepWith(const char* function, long argument, void (*on_step)());

  // Since this was last asked.
  std::vector<Event> TakeEvents();
  std::string TakeEventText();

 private:
  std::string Describe(uint32_t site_id);

  void* handle_ = nullptr;
  uint64_t bias_ = 0;
  std::unique_ptr<Planner> planner_;
  LinkedPatch patch_;
  char* stubs_ = nullptr;
  char* frames_ = nullptr;
};

}  // namespace weft::testing
