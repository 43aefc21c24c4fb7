// Running programs from tests.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.h"

namespace weft::testing {

using Argv = std::vector<std::string>;

struct Launch {
  std::string directory = ".";
  std::optional<int> uid;
  std::vector<std::string> environment;  // added to the test's own
  std::optional<int> terminal_columns;   // all three streams on a new terminal, and read as `out`
  std::function<void()> before_exec;     // in the child, before it changes user
  bool is_attachable = false;            // by a sibling, which Yama at 1 otherwise forbids
};

struct Outcome {
  int status = -1;  // as a shell gives it
  std::string out;
  std::string err;
};

// A process in a session of its own. Whatever is left of that is killed with this object.
class Child {
 public:
  Child(const Argv& argv, const Launch& launch);
  Child(const Child&) = delete;
  ~Child();

  int pid() const { return pid_; }
  void Signal(int number) const;
  void SignalGroup(int number) const;
  void Type(std::string_view text) const;
  void CloseInput() { in_.Reset(); }

  // Each waits for the text, and fails the test if it does not come. Returns the rest of its line.
  std::string AwaitOut(std::string_view text) { return Await(outcome_.out, text); }
  std::string AwaitErr(std::string_view text) { return Await(outcome_.err, text); }

  // Waits for this process alone.
  int AwaitExit();

  // Closes its input, and waits for it and for all that share its output.
  Outcome Finish();

 private:
  bool ReadSome();
  std::string Await(const std::string& stream, std::string_view text);

  int pid_ = -1;
  UniqueFd in_, out_, err_;
  Outcome outcome_;
};

void SleepMs(int ms);

// Polls for up to half a minute.
bool Eventually(const std::function<bool()>& condition);

// From here on, in this process and its children. For Launch::before_exec.
void FailSystemCall(int number, int error);

}  // namespace weft::testing
