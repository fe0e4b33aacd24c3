// A file that a user handed us.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace tenscope::detail {

/// Reads at offsets, from any thread. Nothing is mapped, so a checkpoint's pages never count
/// towards the process's resident size, and a file cut short later is an error, not a signal.
class InputFile {
 public:
  /// Tells one content of a file from a later one. Renaming the file does not change it.
  struct Version {
    int64_t size = 0;
    int64_t modified_s = 0, modified_ns = 0;
    bool operator==(const Version&) const = default;
  };

  explicit InputFile(std::filesystem::path path);
  /// Opens a file again. Reading it fails unless it is still as it was.
  InputFile(std::filesystem::path path, const Version& version);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const { return version_.size; }
  const Version& version() const { return version_; }
  /// Throws `InvalidInput` if the file has been written to since it was opened.
  void read(int64_t offset, std::span<std::byte> bytes) const;
  /// The first `count` bytes, or all of a shorter file.
  std::string head(int64_t count) const;

  /// Throws `InvalidInput` with "<path>: <problem>".
  [[noreturn]] void reject(std::string_view problem) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  Version version_;
};

}  // namespace tenscope::detail
