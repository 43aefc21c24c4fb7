#include "support/scratch.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "base/files.h"

namespace weft::testing {

Scratch::Scratch() : path_("/tmp/scratch-XXXXXX") {
  EXPECT_NE(mkdtemp(path_.data()), nullptr);
  chmod(path_.c_str(), 0777);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::Write(std::string_view name, std::string_view contents) const {
  std::string path = *this / name;
  EXPECT_TRUE(std::ofstream(path, std::ios::binary) << contents);
  return path;
}

std::string Scratch::Read(std::string_view name) const {
  return ReadFile(*this / name).value_or("");
}

std::vector<std::string> Scratch::List() const { return ListDirectory(path_); }

std::string BuiltWorkload(std::string_view name) {
  return WEFT_BINARY_DIR "/tests/workloads/" + std::string(name);
}

}  // namespace weft::testing
