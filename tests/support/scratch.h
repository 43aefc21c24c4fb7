#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::testing {

// A directory that any user can write, removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;
  std::string Read(std::string_view name) const;
  std::vector<std::string> List() const;

 private:
  std::string path_;
};

// Where the build put a program from tests/workloads. It may be absent, if its compiler is.
std::string BuiltWorkload(std::string_view name);

}  // namespace weft::testing
