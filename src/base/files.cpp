#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/text.h"

namespace weft {

std::optional<std::string> ReadFile(const std::string& path) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  std::string contents;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd.get(), block.data(), block.size()));
    if (size < 0) return std::nullopt;
    if (size == 0) return contents;
    contents.append(block.data(), static_cast<size_t>(size));
  }
}

std::optional<int64_t> ReadNumberFile(const std::string& path) {
  return ParseInteger<int64_t>(Trim(ReadFile(path).value_or("")));
}

std::string ReadAt(int fd, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(fd, bytes.data() + done, size - done, static_cast<off_t>(offset + done)));
    if (got <= 0) break;
    done += static_cast<size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

UniqueFd OpenRegularFile(const std::string& path) {
  // Opening a device can act on it, so the file is first pinned without being opened.
  const UniqueFd pinned(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!pinned || fstat(pinned.get(), &status) != 0) return {};
  if (S_ISREG(status.st_mode)) {
    constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    UniqueFd fd(open(RouteTo(pinned.get()).c_str(), kFlags));
    if (!fd && errno == ENOENT) fd.Reset(open(path.c_str(), kFlags));  // there is no /proc
    if (!fd || (fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode))) return fd;
  }
  errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  return {};
}

UniqueFd ReopenRegular(const UniqueFd& pinned) {
  return pinned ? OpenRegularFile(RouteTo(pinned.get())) : UniqueFd();
}

UniqueFd OpenDirectoryAt(int start, const std::string& path) {
  return UniqueFd(openat(start, path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

std::string ReadLinkAt(int start, const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlinkat(start, path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

std::string RouteTo(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

std::string NameOfOpenFile(int fd) { return ReadLinkAt(AT_FDCWD, RouteTo(fd)); }

bool IsKeptBySticky(const struct stat& directory, const struct stat& file) {
  const uid_t user = geteuid();
  return (directory.st_mode & S_ISVTX) != 0 && user != 0 && user != directory.st_uid &&
         user != file.st_uid;
}

UniqueFd MemoryFile(std::string_view contents) {
  UniqueFd fd(memfd_create("weft", MFD_CLOEXEC));
  if (fd && !WriteAll(fd.get(), contents)) fd.Reset();
  return fd;
}

uint64_t FileSize(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

uint64_t InodeOf(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<std::string> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  return names;
}

std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string DirectoryName(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

}  // namespace weft
