#include "recorder/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "format/file_reader.h"
#include "format/thread_state.h"

namespace weft {
namespace {

// A recording is put in place by its name, so a descriptor of a regular file stands for that.
Result<OutputPlace> FindPlaceOfRecording(const std::string& path) {
  WEFT_ASSIGN(OutputPlace place, OutputPlace::Find(path));
  if (!place.found() && place.was_linked()) {
    return Failure("{} is a link to nothing; name the file itself with -o", path);
  }
  if (!place.is_in_proc() || !place.found() || !S_ISREG(place.found()->st_mode)) return place;
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  if (error) return Failure("{} is a link to nothing; name the file itself with -o", path);
  return OutputPlace::Find(real);
}

// A recorder holds this lock on its file until it ends.
Status Lock(int fd, const std::string& path) {
  if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return Ok();
  return Failure(
      "another weft is still recording to {}; wait for it, or choose another file with -o", path);
}

}  // namespace

Result<std::unique_ptr<OutputFile>> OutputFile::Prepare(const std::string& path, bool append,
                                                        const std::vector<EventKind>& kinds) {
  if (path == "-") return Misuse("stdout belongs to the command; name a file with -o");
  auto output = std::make_unique<OutputFile>();
  WEFT_ASSIGN(output->place_, FindPlaceOfRecording(path));
  const OutputPlace& place = output->place_;
  const std::optional<struct stat>& found = place.found();
  if (found && !S_ISREG(found->st_mode)) {
    output->fd_ = place.OpenFound(O_WRONLY);  // a device or a pipe
    if (!output->fd_ || !WriteAll(output->fd(), EncodeFileHeader())) return output->CannotWrite();
    return output;
  }
  if (found && faccessat(place.directory(), place.name().c_str(), W_OK, AT_EACCESS) != 0) {
    return output->CannotWrite();
  }
  WEFT_TRY(append && found && found->st_size > 0 ? output->OpenToAppend(kinds) : output->OpenNew());
  return output;
}

OutputFile::~OutputFile() {
  if (!temporary_name_.empty()) place_.Remove(temporary_name_);
}

Status OutputFile::CannotWrite() const {
  return Failure("cannot write {}: {}; choose another file with -o", place_.path(), ErrnoText());
}

// What would make Commit fail is found now, as by then the command is running.
Status OutputFile::CheckOldCanBeKept() const {
  struct stat directory{};
  fstat(place_.directory(), &directory);
  for (const char* suffix : {"", ".old"}) {
    const std::optional<struct stat> old = place_.Look(place_.name() + suffix);
    if (old ? S_ISDIR(old->st_mode) || IsKeptBySticky(directory, *old) : errno != ENOENT) {
      return Failure(
          "cannot keep the last recording as {0}.old, since {0}{1} cannot be replaced; "
          "remove it, or choose another file with -o",
          place_.path(), suffix);
    }
  }
  return Ok();
}

Status OutputFile::OpenNew() {
  if (place_.found()) {
    WEFT_TRY(Lock(place_.OpenFound(O_RDONLY).get(), place_.path()));
    WEFT_TRY(CheckOldCanBeKept());
  }
  std::string name = TemporaryName();
  fd_ = place_.Create(name, S_IRUSR | S_IWUSR);
  if (!fd_) return CannotWrite();
  temporary_name_ = std::move(name);
  WEFT_TRY(Lock(fd(), place_.path()));
  return WriteAll(fd(), EncodeFileHeader()) ? Ok() : CannotWrite();
}

Status OutputFile::OpenToAppend(const std::vector<EventKind>& kinds) {
  const std::string& path = place_.path();
  appending_ = true;
  fd_ = place_.OpenFound(O_RDWR | O_APPEND);
  UniqueFd to_read = place_.OpenFound(O_RDONLY);
  if (!fd_ || !to_read) return CannotWrite();
  WEFT_TRY(Lock(fd(), path));
  WEFT_ASSIGN(const std::unique_ptr<Reader> reader, OpenRecording(std::move(to_read), path));
  std::vector<std::string> earlier = SampledEventNames(reader->catalog().kinds);
  std::vector<std::string> wanted = SampledEventNames(kinds);
  const bool had_waits = std::ranges::count(earlier, kWallClockEvent) > 0;
  if (!earlier.empty() && had_waits != std::ranges::any_of(kinds, IsWallClock)) {
    return Failure(
        "cannot append: {} was recorded {} --off-cpu; {} that, or choose another file with -o",
        path, had_waits ? "with" : "without", had_waits ? "add" : "leave out");
  }
  std::erase(earlier, kWallClockEvent);
  std::erase(wanted, kWallClockEvent);
  if (earlier.empty() && !wanted.empty() && !reader->info().runs.empty()) {
    return Failure(
        "cannot append: {} has no samples; leave out sampling, or choose another file with -o",
        path);
  }
  if (!earlier.empty() && !std::ranges::is_permutation(earlier, wanted)) {
    return Failure(
        "cannot append: {} has samples of {}, and this run would have {}; give -e {}, or "
        "choose another file with -o",
        path, fmt::join(earlier, ", "),
        wanted.empty() ? "none" : fmt::to_string(fmt::join(wanted, ", ")), fmt::join(earlier, ","));
  }
  existing_ = ReadChunkDirectory(fd());
  return Ok();
}

Status OutputFile::Commit() {
  // The part of a chunk that a killed recorder left can never be read.
  if (appending_ && ftruncate(fd(), static_cast<off_t>(existing_.end())) != 0) return CannotWrite();
  if (temporary_name_.empty()) return Ok();
  // An empty file, such as mktemp makes, is not worth the older recording that it would displace.
  const std::string& name = place_.name();
  const std::optional<struct stat> last = place_.Look(name);
  if (last && last->st_size > 0 && !place_.Rename(name, name + ".old")) return CannotWrite();
  if (!place_.Rename(temporary_name_, name)) return CannotWrite();
  temporary_name_.clear();
  return Ok();
}

}  // namespace weft
