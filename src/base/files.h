// Whole reads and writes. On failure, errno says why.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"

namespace weft {

// Also for files in /proc and /sys, which do not know their size.
std::optional<std::string> ReadFile(const std::string& path);

// A file that holds one number, such as a sysctl.
std::optional<int64_t> ReadNumberFile(const std::string& path);

// Up to `size` bytes: fewer at the end of the file, or after an error.
std::string ReadAt(int fd, uint64_t offset, size_t size);

bool WriteAll(int fd, std::string_view bytes);

// For reading. It never blocks on a FIFO, and refuses one, or a device, with EINVAL.
UniqueFd OpenRegularFile(const std::string& path);

// Likewise, of a file that is pinned with O_PATH. A link is refused too.
UniqueFd ReopenRegular(const UniqueFd& pinned);

// With O_PATH. `start` is a directory, or AT_FDCWD.
UniqueFd OpenDirectoryAt(int start, const std::string& path);

// Where a symbolic link points, or empty. With an empty path, `start` is the link itself.
std::string ReadLinkAt(int start, const std::string& path);

// A path that leads this process to the very file, whatever has become of its name.
std::string RouteTo(int fd);

// The name that the kernel has for it now, or empty.
std::string NameOfOpenFile(int fd);

// Whether the directory is sticky, as /tmp is, and so keeps this user from replacing the file.
bool IsKeptBySticky(const struct stat& directory, const struct stat& file);

UniqueFd MemoryFile(std::string_view contents);
uint64_t FileSize(int fd);

// Zero if there is no such file.
uint64_t InodeOf(const std::string& path);

// To the hard limit. Call it only once the command, which must not inherit that, is forked.
void RaiseDescriptorLimit();

// The names in a directory; none if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

std::string_view BaseName(std::string_view path);
std::string DirectoryName(std::string_view path);

}  // namespace weft
