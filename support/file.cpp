#include "support/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <random>
#include <system_error>

#include "support/error.h"

namespace nopal {
namespace {

constexpr mode_t kMode = 0666;
constexpr std::uint64_t kMostBytesReadWhole = 256 << 20;
constexpr std::string_view kStagingStart = ".nopal-", kStagingEnd = ".tmp";
// Far longer than it takes to lock a new file.
constexpr std::time_t kAbandonedSeconds = 60;

[[noreturn]] void fail_errno(std::string_view action, const Path& path) {
  const int code = errno;
  const char* remedy = code == ENOSPC || code == EDQUOT ? "; free some space and try again" : "";
  fail(code == ENOENT ? ErrorKind::kNotFound : ErrorKind::kIo, "cannot {} {}: {}{}", action, path.string(),
       std::generic_category().message(code), remedy);
}

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : Path("."); }

// Random, because two containers that share a folder may also share a process id.
Path staging_name(const Path& folder) {
  std::random_device random;
  return folder / fmt::format("{}{:08x}{:08x}{}", kStagingStart, random(), random(), kStagingEnd);
}

// Where files cannot be nameless, a writer that is killed leaves its own behind. One that lives holds a lock on it.
void remove_abandoned_files(const Path& folder) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (!name.starts_with(kStagingStart) || !name.ends_with(kStagingEnd)) continue;
    const int descriptor = ::open(entry->path().c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) continue;
    struct stat status{};
    const bool is_old = fstat(descriptor, &status) == 0 && std::time(nullptr) - status.st_mtime > kAbandonedSeconds;
    if (is_old && flock(descriptor, LOCK_EX | LOCK_NB) == 0) unlink(entry->path().c_str());
    close(descriptor);
  }
}

Path descriptor_path(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// Returns -1 where the system cannot make a file without a name, or cannot name it later.
int open_nameless([[maybe_unused]] const Path& folder) {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0) return ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kMode);
#endif
  return -1;
}

int open_new(const Path& path, mode_t mode = kMode) {
  return ::open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

}  // namespace

File File::open(const Path& path) {
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0) fail_errno("open", path);
  if (S_ISDIR(status.st_mode)) fail(ErrorKind::kBadFile, "{} is a folder, not a file", path.string());
  return file;
}

File File::open_or_create(const Path& path) {
  const int descriptor = ::open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, kMode);
  if (descriptor < 0) fail_errno("write", path);
  return {descriptor, path};
}

File File::temporary(const Path& folder) {
  const Path name = staging_name(folder);
  const int descriptor = open_new(name, S_IRUSR | S_IWUSR);
  if (descriptor < 0) fail_errno("write in", folder);
  unlink(name.c_str());
  return {descriptor, folder / "(temporary file)"};
}

File File::duplicate(int descriptor, const Path& name) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) fail_errno("open", name);
  return {copy, name};
}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_errno("read", path_);
  return status.st_size;
}

void File::read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("read", path_);
    if (count == 0) fail(ErrorKind::kBadFile, "{} is truncated; get the file again", path_.string());
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void File::write_at(std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("write", path_);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void File::resize(std::uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_errno("write", path_);
}

void File::sync() {
  if (fsync(descriptor_) != 0) fail_errno("write", path_);
}

bool File::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail_errno("lock", path_);
  return false;
}

AtomicFile::AtomicFile(const Path& path)
    : staging_(staging_name(folder_of(path))), file_(open_nameless(folder_of(path)), path) {
  // Renaming over a device or a pipe would replace it, which nobody who names one means.
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    fail(ErrorKind::kIo, "cannot write {}: it is not a regular file", path.string());
  }
  remove_abandoned_files(folder_of(path));
  if (file_.descriptor_ < 0) file_.descriptor_ = open_new(staging_);
  if (file_.descriptor_ < 0) fail_errno("write", path);
  flock(file_.descriptor_, LOCK_EX | LOCK_NB);
}

AtomicFile::~AtomicFile() { unlink(staging_.c_str()); }

void AtomicFile::commit() {
  file_.sync();
  struct stat status{};
  if (fstat(file_.descriptor_, &status) != 0) fail_errno("write", file_.path_);
  if (status.st_nlink == 0) {
    const Path self = descriptor_path(file_.descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, staging_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_errno("write", file_.path_);
    }
  }
  if (rename(staging_.c_str(), file_.path_.c_str()) != 0) fail_errno("write", file_.path_);
}

bool path_exists(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

std::string read_file(const Path& path) {
  // Read to the end rather than to the size, so that pipes and /proc work.
  const File file = File::open(path);
  const auto require_small = [&](std::uint64_t size) {
    if (size <= kMostBytesReadWhole) return;
    fail(ErrorKind::kTooLong, "{} is larger than {} MiB", path.string(), kMostBytesReadWhole >> 20);
  };
  require_small(file.size());
  std::string contents;
  contents.reserve(file.size());
  char buffer[16384];
  while (const ssize_t count = read(file.descriptor(), buffer, sizeof buffer)) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("read", path);
    require_small(contents.size() + count);
    contents.append(buffer, count);
  }
  return contents;
}

void write_file_atomically(const Path& path, std::string_view contents) {
  AtomicFile output(path);
  output.file().write_at(0, std::as_bytes(std::span(contents)));
  output.commit();
}

void make_folders(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorKind::kIo, "cannot make the folder {}: {}", folder.string(), error.message());
}

}  // namespace nopal
