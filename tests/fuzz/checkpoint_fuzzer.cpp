// The files of a model folder. The input is tried as each of them.
#include <vector>

#include "checkpoint/checkpoint.hpp"
#include "checkpoint/key_naming.hpp"
#include "checkpoint/model_config.hpp"
#include "checkpoint/preprocessing_config.hpp"
#include "image/preprocess.hpp"
#include "support/tiny_models.hpp"
#include "target.hpp"

namespace tenscope::testing {
namespace {

namespace fs = std::filesystem;
using namespace detail;

constexpr std::string_view kIndex = "model.safetensors.index.json";

// An input that starts with a brace is a header, a zero byte and the data. It lacks the length.
std::string as_file(std::string_view input) {
  if (!input.starts_with('{')) return std::string(input);
  const uint64_t length = std::min(input.find('\0'), input.size());
  std::string file(reinterpret_cast<const char*>(&length), sizeof length);
  return file.append(input.substr(0, length))
      .append(input.substr(std::min(length + 1, input.size())));
}

void try_as_safetensors(std::string_view input) {
  const auto path = scratch().write("model.safetensors", as_file(input));
  accepts([&] {
    const Checkpoint checkpoint(path);
    KeyNaming::detect(checkpoint);
    for (const auto& named : checkpoint.entries()) {
      const Checkpoint::Entry& entry = named.second;
      require(entry.tensor->offset + entry.tensor->bytes <= entry.file->file().size(),
              "a tensor lies outside its file");
      std::vector<float> values(entry.tensor->shape.elements());
      accepts([&] { entry.file->read(*entry.tensor, values); });
    }
  });
}

void use(const Preprocessing& preprocessing) {
  check_preprocessing(preprocessing);
  const ResizeWindow window = centre_window({480, 640}, preprocessing);
  for (const AxisWindow& axis : {window.rows, window.columns}) {
    require(axis.first >= 0 && axis.first + axis.count <= axis.scaled, "a crop leaves its picture");
  }
}

void try_as_configs(const Json& json) {
  const ModelConfig config(json);
  accepts([&] { config.check(kTinyResNet); });
  accepts([&] { config.check(kTinyVit); });
  accepts([&] { config.labels(); });
  accepts([&] { config.layer_norm_epsilon(); });
  accepts([&] { config.image_size(); });
  accepts([&] { use(timm_preprocessing(config.timm_settings())); });
  accepts([&] { use(transformers_preprocessing(json, ImageProcessor::vit)); });
  accepts([&] { use(transformers_preprocessing(json, ImageProcessor::convnext)); });
}

fs::path copy_of_a_model() {
  fs::path folder = scratch().path() / "model";
  fs::copy(fixture("models/vit_transformers"), folder);
  fs::copy_file(folder / kIndex, folder / "good.index.json");
  return folder;
}

}  // namespace

void fuzz(std::string_view input) {
  static const fs::path folder = copy_of_a_model();
  try_as_safetensors(input);
  const fs::path config = scratch().write("model/config.json", input);
  Json json;
  if (!accepts([&] { json = Json::read(config); })) return;
  try_as_configs(json);
  if (json["weight_map"]) {
    accepts([&] { Checkpoint(scratch().write("model/" + std::string(kIndex), input)); });
  }
  // A whole model takes a hundred times as long.
  if (input.size() % 64 == 0) {
    scratch().write("model/preprocessor_config.json", input);
    accepts([&] { build_network(kTinyVit, {.weights = folder / "good.index.json"}); });
  }
}

}  // namespace tenscope::testing
