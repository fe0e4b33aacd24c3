// The files of a checkpoint, as one table of tensors.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/detail/safetensors.hpp"

namespace tenscope::detail {

/// Copies share the open files.
class Checkpoint {
 public:
  struct Entry {
    std::shared_ptr<const SafetensorsFile> file;
    const StoredTensor* tensor = nullptr;
  };
  /// By key: a tensor's name without `prefix()`.
  using Entries = std::map<std::string, Entry, std::less<>>;

  /// A safetensors file, an index of shards, or a folder that holds either.
  explicit Checkpoint(const std::filesystem::path& path);

  /// The safetensors file or the index. Links are not followed, so configs lie beside it.
  const std::filesystem::path& path() const { return path_; }
  /// What wrappers such as DataParallel put before every name, for example "module.".
  const std::string& prefix() const { return prefix_; }
  const Entries& entries() const { return entries_; }
  /// Null if there is none.
  const Entry* find(std::string_view key) const;

  /// Keeps the ResNet or ViT that it holds, under its own keys, whatever training code wrapped it
  /// in. Returns the names of the tensors that this leaves out.
  std::vector<std::string> keep_classifier();

  /// The file `name` in the checkpoint's folder, if there is one.
  std::optional<std::filesystem::path> beside(std::string_view name) const;

 private:
  void add_file(const std::filesystem::path& path);
  void add_shards();
  void strip_wrappers();

  std::filesystem::path path_;
  std::string prefix_;
  Entries entries_;
};

}  // namespace tenscope::detail
