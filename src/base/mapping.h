#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <utility>

namespace weft {

// The one owner of a memory mapping.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping() {
    if (data_ != nullptr) munmap(data_, size_);
  }

  // Writable and shared; anonymous if `fd` is -1. On failure it is empty and errno is set.
  static Mapping Shared(int fd, size_t size) {
    const int flags = MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0);
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    return data == MAP_FAILED ? Mapping() : Mapping(data, size);
  }

  explicit operator bool() const { return data_ != nullptr; }
  void* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  Mapping(void* data, size_t size) : data_(data), size_(size) {}

  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace weft
