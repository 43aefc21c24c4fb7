#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace weft {

// Another process's memory. Writing needs no stop, and works on read-only pages too.
class ProcessMemory {
 public:
  // Of the program that it runs now: an exec makes the object useless.
  static Result<ProcessMemory> Open(int tid);

  // After an exec or an exit.
  bool IsGone() const;

  // Against other recorders, for as long as this object lasts. False if one has it.
  bool TryLock() const;

  // Fewer bytes where the mapping ends.
  std::string Read(uint64_t address, size_t size) const { return ReadAt(fd_.get(), address, size); }
  Status Write(uint64_t address, std::string_view bytes) const;

  template <typename T>
  std::optional<T> ReadValue(uint64_t address) const {
    const std::string bytes = Read(address, sizeof(T));
    if (bytes.size() != sizeof(T)) return std::nullopt;
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  template <typename T>
  Status WriteValue(uint64_t address, const T& value) const {
    return Write(address, {reinterpret_cast<const char*>(&value), sizeof value});
  }

 private:
  UniqueFd fd_;
};

}  // namespace weft
