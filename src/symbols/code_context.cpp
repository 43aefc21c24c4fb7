#include "symbols/code_context.h"

#include <unistd.h>

namespace weft {

void CodeContext::DeclareOptions(Options& options) {
  options.Add(
      "--debug-dir", "DIR", "look for debug files here before /usr/lib/debug",
      [this](std::string_view directory) {
        if (access((debug_directories_.emplace_back(directory) + "/.").c_str(), X_OK) == 0) {
          return Ok();
        }
        return Misuse("cannot use {}: {}; name a directory", directory, ErrnoText());
      });
  options.Text("--vmlinux", "FILE", "take the kernel's debug information from this image",
               vmlinux_);
}

std::vector<std::string> CodeContext::debug_directories() const {
  std::vector<std::string> directories = debug_directories_;
  directories.emplace_back("/usr/lib/debug");
  return directories;
}

void CodeContext::Start(Sink& sink) {
  if (modules_) return;
  modules_ = std::make_unique<ModuleRegistry>(sink.definitions(), debug_directories());
  namer_ = std::make_unique<FrameNamer>(sink, *modules_);
}

}  // namespace weft
