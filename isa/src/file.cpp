#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <systile/isa/error.h>
#include <systile/isa/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <random>

namespace systile {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLfsSignature = "version https://git-lfs.github.com/spec/";

[[noreturn]] void fail_to(std::string_view verb, const fs::path& path, int error) {
  fail("{}: cannot {} it: {}", path.string(), verb, std::generic_category().message(error));
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags) : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) ::close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

/// Holds back Ctrl-C and its like from this thread, so that they cannot strand a temporary file.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t deferred;
    sigemptyset(&deferred);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) sigaddset(&deferred, signal);
    pthread_sigmask(SIG_BLOCK, &deferred, &previous_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

/// Returns false with errno set if not everything could be written.
bool write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

void replace_file(const fs::path& path, std::string_view bytes) {
  std::error_code unresolved;
  const fs::path linked = fs::canonical(path, unresolved);
  const fs::path& target = unresolved ? path : linked;
  std::random_device random;
  const fs::path temporary =
      target.parent_path() / fmt::format(".systile-{:08x}{:08x}.tmp", random(), random());

  const DeferredSignals deferred;
  const Descriptor file(temporary, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open() && errno == ENOENT)
    fail("{}: cannot write it: its folder does not exist", path.string());
  if (!file.is_open()) fail_to("write", path, errno);
  if (!write_all(file, bytes) || ::fsync(file.number()) != 0 ||
      ::rename(temporary.c_str(), target.c_str()) != 0) {
    const int error = errno;
    ::unlink(temporary.c_str());
    fail_to("write", path, error);
  }
}

fs::path folder_from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

}  // namespace

std::string read_file(const fs::path& path, int64_t max_bytes) {
  const Descriptor file(path, O_RDONLY);
  if (!file.is_open() && errno == ENOENT) fail("{}: no such file", path.string());
  struct stat status {};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) fail_to("read", path, errno);
  require(!S_ISDIR(status.st_mode), "{}: is a folder, not a file", path.string());
  require(status.st_size <= max_bytes, "{}: is too large: {} bytes, and the limit is {}", path.string(),
          status.st_size, max_bytes);

  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 1 << 16> block;
  // A pipe has no size, so the limit is checked again while reading.
  while (const ssize_t count = ::read(file.number(), block.data(), block.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", path, errno);
    if (std::ssize(bytes) + count > max_bytes) {
      fail("{}: is too large: the limit is {} bytes", path.string(), max_bytes);
    }
    bytes.append(block.data(), count);
  }
  require(!bytes.starts_with(kLfsSignature),
          "{}: is a Git LFS pointer, not the file itself; fetch it with 'git lfs pull'", path.string());
  return bytes;
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  require(!fs::is_directory(status), "{}: is a folder; give the name of a file to write", path.string());
  if (!fs::is_other(status)) return replace_file(path, bytes);
  // A device or a pipe, such as /dev/null, is written to and must not be replaced.
  const Descriptor file(path, O_WRONLY);
  if (!file.is_open() || !write_all(file, bytes)) fail_to("write", path, errno);
}

fs::path cache_folder() {
  if (fs::path moved = folder_from_environment("SYSTILE_CACHE_DIR"); !moved.empty())
    return fs::absolute(moved);
  if (const fs::path xdg = folder_from_environment("XDG_CACHE_HOME"); xdg.is_absolute())
    return xdg / "systile";
  const fs::path home = folder_from_environment("HOME");
  return fs::absolute(home / ".cache" / "systile");
}

FileLock::FileLock(const fs::path& path)
    : descriptor_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_to("lock", path, errno);
  while (::flock(descriptor_, LOCK_EX) != 0) {
    const int error = errno;
    if (error == EINTR) continue;
    ::close(descriptor_);
    fail_to("lock", path, error);
  }
}

FileLock::~FileLock() { ::close(descriptor_); }

}  // namespace systile
