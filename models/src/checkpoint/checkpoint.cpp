#include "checkpoint/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "json.hpp"
#include "safetensors/conversion_hint.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexName = "model.safetensors.index.json";

[[noreturn]] void reject(const fs::path& path, std::string_view problem) {
  throw InvalidInput(fmt::format("{}: {}", path.string(), problem));
}

// A broken link counts, so that opening it reports it.
bool is_listed(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_index(const fs::path& path) { return path.string().ends_with(".index.json"); }

// "model-00001-of-00002.safetensors"
bool is_shard(const fs::path& path) {
  return path.filename().string().find("-of-0") != std::string::npos;
}

std::vector<std::string> names_ending_in(const fs::path& folder,
                                         std::initializer_list<std::string_view> endings) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    const auto ends_name = [&](std::string_view ending) { return name.ends_with(ending); };
    // macOS leaves "._model.safetensors" beside a copied file.
    if (!name.starts_with('.') && std::ranges::any_of(endings, ends_name)) names.push_back(name);
  }
  if (error) reject(folder, error.message());
  std::ranges::sort(names);
  return names;
}

fs::path weights_in(const fs::path& folder) {
  if (is_listed(folder / "model.safetensors")) return folder / "model.safetensors";
  if (is_listed(folder / kIndexName)) return folder / kIndexName;
  const auto files = names_ending_in(folder, {".safetensors"});
  if (std::ranges::any_of(files, is_shard)) {
    reject(folder, fmt::format("holds shards, but not their index, {}", kIndexName));
  }
  if (files.size() == 1) return folder / files[0];
  if (!files.empty()) reject(folder, "holds " + some_in_quotes(files) + "; name the one to use");
  const auto pickles = names_ending_in(folder, {".bin", ".pth", ".pt", ".ckpt", ".pth.tar"});
  if (!pickles.empty()) {
    reject(folder, fmt::format("holds no .safetensors file, only {}. {}", some_in_quotes(pickles),
                               kConversionHint));
  }
  reject(folder, is_listed(folder / "snapshots")
                     ? "holds no .safetensors file; name one of the folders in its snapshots folder"
                     : "holds no .safetensors file");
}

fs::path locate(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return weights_in(path);
  const fs::path index = path.parent_path() / kIndexName;
  return is_shard(path) && is_listed(path) && is_listed(index) ? index : path;
}

// The name is checked as written: in a downloaded folder, it is a link that leads outside.
fs::path shard_name(const Json& value) {
  fs::path name = value.text();
  const bool unprintable = std::ranges::any_of(name.string(), [](uint8_t c) { return c < ' '; });
  if (name.empty() || unprintable || name.is_absolute() ||
      std::find(name.begin(), name.end(), "..") != name.end()) {
    value.reject("must name a file in the model's folder");
  }
  return name;
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& path) : path_(locate(path)) {
  if (is_index(path_)) {
    add_shards();
  } else {
    add_file(path_);
  }
  if (entries_.empty()) reject(path_, "holds no tensors");
  strip_wrappers();
}

void Checkpoint::add_file(const fs::path& path) {
  const auto file = std::make_shared<const SafetensorsFile>(path);
  for (const auto& [name, tensor] : file->tensors()) {
    const auto [entry, added] = entries_.try_emplace(name, Entry{file, &tensor});
    if (!added) {
      reject(path, in_quotes(name) + " is also in " + entry->second.file->file().path().string());
    }
  }
}

void Checkpoint::add_shards() {
  const Json map = Json::read(path_)["weight_map"];
  if (!map) map.reject("must name each tensor's file");
  std::set<fs::path> added;
  for (const auto& [name, value] : map.members()) {
    const fs::path shard = path_.parent_path() / shard_name(value);
    if (added.insert(shard).second) add_file(shard);
    if (find(name) == nullptr)
      reject(shard, "lacks " + in_quotes(name) + ", which the index puts there");
  }
}

void Checkpoint::strip_wrappers() {
  // The keys are sorted, so the first and the last speak for all.
  const std::string_view first = entries_.begin()->first;
  const std::string_view last = entries_.rbegin()->first;
  const auto strips = [&](std::string_view wrapper) {
    const bool wraps = first.substr(prefix_.size()).starts_with(wrapper) &&
                       last.substr(prefix_.size()).starts_with(wrapper);
    if (wraps) prefix_ += wrapper;
    return wraps;
  };
  while (strips("module.") || strips("_orig_mod.")) {
  }
  if (prefix_.empty()) return;
  Entries stripped;
  for (const auto& [key, entry] : entries_) stripped[key.substr(prefix_.size())] = entry;
  entries_ = std::move(stripped);
}

const Checkpoint::Entry* Checkpoint::find(std::string_view key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

std::optional<fs::path> Checkpoint::beside(std::string_view name) const {
  fs::path path = path_.parent_path() / name;
  if (!is_listed(path)) return std::nullopt;
  return path;
}

}  // namespace tenscope::detail
