// A downloaded folder as a model.
#include "tenscope/detail/model_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "json.hpp"
#include "networks/infer_architecture.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

namespace fs = std::filesystem;

/// The folder's own name, or "timm/resnet18.a1_in1k" for a snapshot in Hugging Face's cache.
std::string name_of_folder(const fs::path& folder) {
  fs::path path = fs::absolute(folder).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  constexpr std::string_view kCachePrefix = "models--";
  std::string repository = path.parent_path().parent_path().filename();
  if (path.parent_path().filename() != "snapshots" || !repository.starts_with(kCachePrefix))
    return path.filename();
  repository.erase(0, kCachePrefix.size());
  if (const size_t at = repository.find("--"); at != std::string::npos)
    repository.replace(at, 2, "/");
  return repository;
}

/// Those in the folder, or else in its "onnx" folder, as the Hugging Face hub keeps them.
std::vector<std::string> onnx_files_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::path& inner : {fs::path(), fs::path("onnx")}) {
    std::error_code unreadable;
    for (fs::directory_iterator entry(folder / inner, unreadable), end; entry != end;
         entry.increment(unreadable)) {
      const std::string name = entry->path().filename();
      if (name == "model.onnx") return {inner / name};
      if (!name.starts_with('.') && is_onnx_path(name)) names.insert(inner / name);
    }
    if (!names.empty()) break;
  }
  return {names.begin(), names.end()};
}

bool has_safetensors(const fs::path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator(folder, unreadable), [](const fs::path& file) {
    return file.extension() == ".safetensors";
  });
}

/// Empty for another kind of network, if `has_export`.
std::optional<Network> from_safetensors(const fs::path& folder, const std::string& name,
                                        bool has_export) {
  Checkpoint checkpoint(folder);
  checkpoint.keep_classifier();
  const auto config_file = checkpoint.beside("config.json");
  const ModelConfig config(config_file ? Json::read(*config_file) : Json());
  std::optional<Architecture> architecture = infer_architecture(checkpoint, config);
  if (!architecture) {
    if (has_export) return {};
    const std::string family = config.family();
    throw InvalidInput(fmt::format("{}: holds {}, which is no ResNet or ViT; export it to ONNX",
                                   folder.string(),
                                   family.empty() ? "a model" : in_quotes(family)));
  }
  architecture->name = name;
  return build_network(*architecture, {.weights = folder});
}

}  // namespace

Network make_folder_network(const fs::path& folder, const CustomNodes& custom) {
  const std::string name = name_of_folder(folder);
  const std::vector<std::string> exported = onnx_files_in(folder);
  if (exported.empty() || (custom.empty() && has_safetensors(folder))) {
    if (auto network = from_safetensors(folder, name, !exported.empty()))
      return std::move(*network);
  }
  if (exported.size() > 1) {
    throw InvalidInput(fmt::format("{}: holds {}; name the one to use", folder.string(),
                                   some_in_quotes(exported)));
  }
  Network network = import_onnx(folder / exported[0], custom);
  network.name = name;
  return network;
}

}  // namespace tenscope::detail
