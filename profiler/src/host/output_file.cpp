#include "tenscope/report.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <optional>
#include <system_error>
#include <utility>

#include "host/text_files.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace {

using namespace detail;
namespace fs = std::filesystem;

[[noreturn]] void fail(int error = errno) {
  throw std::system_error(error, std::generic_category());
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) fail();
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int number() const { return number_; }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(number_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) fail();
      if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
    }
  }

  /// Some file systems report a full disk only here.
  void close() {
    if (::close(std::exchange(number_, -1)) != 0 && errno != EINTR) fail();
  }

 private:
  int number_;
};

/// Makes a pipe without a reader an error, where it would end the process. Only this thread's
/// signal mask changes, and only meanwhile.
class PipeSignalBlock {
 public:
  PipeSignalBlock() {
    sigemptyset(&pipe_signal_);
    sigaddset(&pipe_signal_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal_, &previous_);
  }
  PipeSignalBlock(const PipeSignalBlock&) = delete;
  PipeSignalBlock& operator=(const PipeSignalBlock&) = delete;
  ~PipeSignalBlock() {
    if (sigismember(&previous_, SIGPIPE) == 1) return;
    const timespec no_wait{};
    sigtimedwait(&pipe_signal_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }

 private:
  sigset_t pipe_signal_{}, previous_{};
};

/// A new file in the target's folder, removed unless it takes the target's place.
class Draft {
 public:
  explicit Draft(const fs::path& target) : file_(create(target.parent_path(), path_)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  Descriptor& file() { return file_; }

  /// False if the target is a mount point, as a single file handed to a container is.
  bool replace(const fs::path& target) {
    if (::fsync(file_.number()) != 0 && errno != EINVAL) fail();
    file_.close();
    if (::rename(path_.c_str(), target.c_str()) != 0) {
      if (errno == EBUSY) return false;
      fail();
    }
    path_.clear();
    return true;
  }

 private:
  static int create(const fs::path& folder, fs::path& path) {
    static constinit std::atomic<unsigned> count = 0;
    for (;;) {
      path = folder / fmt::format(".tenscope-{}-{}.tmp", ::getpid(), count++);
      const int number = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (number >= 0 || errno != EEXIST) return number;
    }
  }

  fs::path path_;
  Descriptor file_;
};

struct Target {
  fs::path path;                      // at the end of any symbolic links
  std::optional<struct stat> status;  // if something is there
  std::optional<int> descriptor;      // if the path names one of this process's

  bool is_stream() const { return descriptor || (status && !S_ISREG(status->st_mode)); }
};

/// /dev/stdout and /dev/fd/N lead to /proc/self/fd/N.
std::optional<int> own_descriptor(const fs::path& link) {
  std::error_code ignored;
  if (!fs::equivalent(link.parent_path(), "/proc/self/fd", ignored)) return {};
  return leading_integer(link.filename().native());
}

Target writable_target(const fs::path& path) {
  Target target{path};
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0) {
    target.status = status;
  } else if (errno != ENOENT || path.empty()) {
    fail();
  }
  if (!path.has_filename() || (target.status && S_ISDIR(target.status->st_mode))) fail(EISDIR);
  // The links have an end, or stat would have failed.
  while (fs::is_symlink(target.path)) {
    target.descriptor = own_descriptor(target.path);
    if (target.descriptor) {
      if ((::fcntl(*target.descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) fail(EBADF);
      return target;
    }
    target.path = target.path.parent_path() / fs::read_symlink(target.path);
  }
  if (target.status && ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail();
  return target;
}

void write_in_place(const Target& target, std::string_view bytes) {
  const PipeSignalBlock block;
  Descriptor file(target.descriptor
                      ? ::fcntl(*target.descriptor, F_DUPFD_CLOEXEC, 0)
                      : ::open(target.path.c_str(), O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC));
  file.write(bytes);
  file.close();
}

bool replace_atomically(const Target& target, std::string_view bytes) {
  Draft draft(target.path);
  if (target.status) {
    // Only root may keep another's ownership, and some file systems have no permissions.
    std::ignore = ::fchown(draft.file().number(), target.status->st_uid, target.status->st_gid);
    ::fchmod(draft.file().number(), target.status->st_mode & 0777);
  }
  draft.file().write(bytes);
  return draft.replace(target.path);
}

template <class Action>
void with_target(const fs::path& path, Action action) {
  try {
    action(writable_target(path));
  } catch (const std::system_error& error) {
    const bool no_folder = error.code().value() == ENOENT && !path.empty();
    throw InvalidInput(
        fmt::format("cannot write {}: {}", in_quotes(path.string()),
                    no_folder ? "its folder does not exist" : error.code().message()));
  }
}

}  // namespace

void check_writable(const fs::path& path) {
  with_target(path, [](const Target& target) {
    // Opening a pipe would wait for its reader, and closing it would end the reader's input.
    if (!target.is_stream()) const Draft trial(target.path);
  });
}

void write_file(const fs::path& path, std::string_view bytes) {
  with_target(path, [&](const Target& target) {
    if (target.is_stream() || !replace_atomically(target, bytes)) write_in_place(target, bytes);
  });
}

}  // namespace tenscope
