#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/unique_fd.h"

namespace weft {

// An open file, which deleting or renaming cannot take away. Overwriting it in place still can, so
// whoever has read from it asks Unchanged before trusting the result.
class OpenFile {
 public:
  struct Identity {
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    uint64_t modified_ns = 0;

    auto operator<=>(const Identity&) const = default;
  };

  // Null, with errno set, unless `fd` is open.
  static std::shared_ptr<const OpenFile> Adopt(UniqueFd fd);

  int fd() const { return fd_.get(); }
  const Identity& identity() const { return identity_; }
  bool Unchanged() const;

  // A private copy in memory; null if the file changed meanwhile.
  std::shared_ptr<const OpenFile> Copy() const;

 private:
  UniqueFd fd_;
  Identity identity_;
};

}  // namespace weft
