#include "checkpoint/photo_configs.hpp"

#include <fmt/format.h>

#include <sstream>

#include "tenscope/detail/image_file.hpp"
#include "tenscope/detail/input_file.hpp"
#include "tenscope/detail/photo_folder.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope {
namespace detail {
namespace {

namespace fs = std::filesystem;

// A model folder keeps its ONNX files in "onnx", and their configs one level up.
std::optional<fs::path> beside(const fs::path& model, std::string_view name) {
  const fs::path folder = fs::absolute(model).lexically_normal().parent_path();
  std::error_code absent;
  if (fs::exists(folder / name, absent)) return model.parent_path() / name;
  if (folder.filename() != "onnx" || !fs::exists(folder.parent_path() / name, absent)) return {};
  return folder.parent_path() / name;
}

std::vector<std::string> labels_in(const ModelConfig& config, const fs::path& file) {
  std::vector<std::string> labels;
  for (const auto& [index, label] : config.labels()) {
    if (index != std::ssize(labels)) {
      throw InvalidInput(
          fmt::format("{}: has no label for class {}", file.string(), labels.size()));
    }
    labels.push_back(label);
  }
  return labels;
}

}  // namespace

bool read_preprocessing(Network& network, const ModelConfig& config,
                        const std::optional<fs::path>& preprocessor_config,
                        ImageProcessor processor) {
  if (const Json settings = config.timm_settings()) {
    network.preprocessing = timm_preprocessing(settings);
    return true;
  }
  if (!preprocessor_config) return false;
  const Json settings = Json::read(*preprocessor_config);
  network.preprocessing = transformers_preprocessing(settings, processor);
  network.preprocessing_warnings = ignored_preprocessing(settings);
  if (processor == ImageProcessor::other && keeps_proportions(settings)) {
    network.preprocessing_warnings.emplace_back(
        "preprocessor_config.json keeps a photo's proportions, but here it is scaled to the "
        "input's size.");
  }
  return true;
}

void read_configs_beside(const fs::path& model, Network& network) {
  if (network.inputs.size() != 1) return;
  const std::optional<PhotoFormat> format = photo_format(network.inputs[0]);
  if (!format) return;
  std::string problem = "No config beside the ONNX file names its preprocessing";
  try {
    const auto file = beside(model, "config.json");
    const ModelConfig config(file ? Json::read(*file) : Json());
    if (file) network.labels = labels_in(config, *file);
    const auto processor = beside(model, "preprocessor_config.json");
    if (read_preprocessing(network, config, processor, ImageProcessor::other)) problem.clear();
  } catch (const InvalidInput& error) {
    problem = error.what();
  }
  if (!problem.empty()) {
    network.preprocessing_warnings = {
        fmt::format("{}, so torchvision's {} for ImageNet was assumed.", problem,
                    format->dtype == DType::u8 ? "crop" : "preprocessing")};
  }
  if (std::min(format->size.height, format->size.width) > 0)
    network.preprocessing.size = format->size;
}

}  // namespace detail

std::vector<std::string> load_labels(const std::filesystem::path& file) {
  using namespace detail;
  std::vector<std::string> labels;
  if (lowercase_extension(file) == ".json") {
    labels = labels_in(ModelConfig(Json::read(file)), file);
  } else {
    const InputFile input(file);
    std::istringstream lines(text_as_utf8(input.head(input.size())));
    for (std::string line; std::getline(lines, line);)
      labels.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
    while (!labels.empty() && labels.back().empty()) labels.pop_back();
  }
  if (labels.empty()) throw InvalidInput(file.string() + ": names no classes");
  return labels;
}

}  // namespace tenscope
