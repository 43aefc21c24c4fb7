#include "base/root_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace weft {
namespace {

constexpr int kMostLinks = 40;  // as in the kernel
constexpr size_t kMostRemembered = 4;

// The next name to follow is the last.
void PushNames(std::string_view path, std::vector<std::string>& names) {
  const std::vector<std::string_view> parts = Split(path, '/');
  names.insert(names.end(), parts.rbegin(), parts.rend());
}

// By hand, as openat2's RESOLVE_IN_ROOT needs Linux 5.6.
UniqueFd WalkWithin(UniqueFd root, const std::string& path) {
  if (!root) return {};
  std::vector<std::string> names;
  PushNames(path, names);
  std::vector<UniqueFd> trail;
  trail.push_back(std::move(root));
  for (int links = 0; !names.empty();) {
    const std::string name = std::move(names.back());
    names.pop_back();
    if (name == ".." && trail.size() > 1) trail.pop_back();
    if (name.empty() || name == "." || name == "..") continue;

    UniqueFd next(openat(trail.back().get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status{};
    if (!next || fstat(next.get(), &status) != 0) return {};
    if (!S_ISLNK(status.st_mode)) {
      trail.push_back(std::move(next));
      continue;
    }
    const std::string target = ReadLinkAt(next.get(), "");
    if (!target.empty() && ++links > kMostLinks) errno = ELOOP;
    if (target.empty() || links > kMostLinks) return {};
    if (target.front() == '/') trail.resize(1);
    PushNames(target, names);
  }
  return std::move(trail.back());
}

}  // namespace

UniqueFd RootDirectory::Find(const std::string& path) const {
  if (IsOwn()) return UniqueFd(open(("/" + path).c_str(), O_PATH | O_CLOEXEC));
  UniqueFd root = hold_->Open();
  for (auto up = is_top_ ? std::ranges::count(hold_->place(), '/') : 0; up > 0 && root; --up) {
    root = OpenDirectoryAt(root.get(), "..");
  }
  return WalkWithin(std::move(root), path);
}

UniqueFd RootDirectory::OpenRegular(const std::string& path) const {
  UniqueFd found = Find(path);
  UniqueFd file = ReopenRegular(found);
  const std::lock_guard lock(mutex_);
  if (const auto known = remembered_.find(path); !file && known != remembered_.end()) {
    return ReopenRegular(known->second);
  }
  if (file && remembered_.size() < most_remembered_) remembered_[path] = std::move(found);
  return file;
}

bool RootDirectory::IsLetGo() const { return hold_ && hold_->is_let_go(); }

std::string RootDirectory::Place() const { return hold_ && !is_top_ ? hold_->place() : ""; }

std::shared_ptr<const RootDirectory> RootDirectory::Top() const {
  const bool is_own = IsOwn() || hold_->is_in_own_namespace();
  auto top = std::make_shared<RootDirectory>(is_own ? nullptr : hold_);
  top->is_top_ = true;
  return top;
}

std::shared_ptr<const RootDirectory> RootDirectory::Remembering() const {
  auto root = std::make_shared<RootDirectory>(hold_);
  root->is_top_ = is_top_;
  // One in weft's own namespace stays within reach.
  if (!Top()->IsOwn()) root->most_remembered_ = kMostRemembered;
  return root;
}

}  // namespace weft
