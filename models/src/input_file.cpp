#include "tenscope/detail/input_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

InputFile::Version version_of(const struct stat& status) {
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) reject(std::generic_category().message(errno));
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    reject(S_ISDIR(status.st_mode) ? "is a folder, not a file" : "is not a regular file");
  }
  version_ = version_of(status);
}

InputFile::InputFile(std::filesystem::path path, const Version& version)
    : InputFile(std::move(path)) {
  version_ = version;
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) reject(std::generic_category().message(errno));
    if (count == 0) reject(fmt::format("is truncated: it ends before byte {}", offset + 1));
    offset += count;
    bytes = bytes.subspan(count);
  }
  // Afterwards, so that a write during the read is seen too.
  if (struct stat status{}; ::fstat(descriptor_, &status) == 0 && version_of(status) != version_) {
    reject("has changed since it was opened; load it again");
  }
}

std::string InputFile::head(int64_t count) const {
  std::string bytes(std::min(count, size()), '\0');
  read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void InputFile::reject(std::string_view problem) const {
  throw InvalidInput(fmt::format("{}: {}", path_.string(), problem));
}

}  // namespace tenscope::detail
