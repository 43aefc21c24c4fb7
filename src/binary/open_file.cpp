#include "binary/open_file.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"

namespace weft {
namespace {

OpenFile::Identity Identify(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return {};
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .size = static_cast<uint64_t>(status.st_size),
          .modified_ns = (status.st_mtim.tv_sec * kSecond) + status.st_mtim.tv_nsec};
}

}  // namespace

std::shared_ptr<const OpenFile> OpenFile::Adopt(UniqueFd fd) {
  if (!fd) return nullptr;
  auto file = std::make_shared<OpenFile>();
  file->identity_ = Identify(fd.get());
  file->fd_ = std::move(fd);
  return file;
}

bool OpenFile::Unchanged() const { return Identify(fd()) == identity_; }

std::shared_ptr<const OpenFile> OpenFile::Copy() const {
  auto copy = Adopt(MemoryFile(ReadAt(fd(), 0, identity_.size)));
  return Unchanged() ? copy : nullptr;
}

}  // namespace weft
