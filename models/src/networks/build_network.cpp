// Fits an architecture to its weights and their configs.
#include <fmt/format.h>

#include <cmath>

#include "checkpoint/checkpoint_source.hpp"
#include "checkpoint/photo_configs.hpp"
#include "networks/networks.hpp"
#include "networks/registry.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

using Library = KeyNaming::Library;

Network assemble(const Architecture& architecture, const Weights& weights) {
  Network network;
  network.name = architecture.name;
  Classifier forward = std::visit([&](const auto& config) { return make_forward(weights, config); },
                                  architecture.config);
  weights.check_all_used();
  network.set_function([name = network.name, forward = std::move(forward)](const Tensor& images) {
    if (images.rank() != 4 || images.size(1) != 3 || images.elements() == 0) {
      throw InvalidInput(fmt::format("the input is {}, but {} needs [batch, 3, height, width]",
                                     to_string(images.shape()), name));
    }
    return forward(images);
  });
  network.parameters = weights.parameter_count();
  return network;
}

int64_t count_classes(const CheckpointSource& source, std::string_view head, int64_t features) {
  const Shape shape = source.shape_of(head).value_or(Shape());
  if (shape.rank() != 2 || shape[0] < 1 || shape[1] != features) {
    source.reject(head, fmt::format("[classes, {}]", features));
  }
  return shape[0];
}

void fit(ResNetConfig& resnet, const CheckpointSource& source, const ModelConfig& /*config*/) {
  resnet.classes = count_classes(source, "fc.weight", resnet.features());
}

// Only a config can tell of a grid that is not square.
Size2d stored_image_size(const VitConfig& vit, const CheckpointSource& source,
                         const ModelConfig& config) {
  const Shape shape = source.shape_of("pos_embed").value_or(Shape());
  if (shape.rank() != 3 || shape[1] < 2) return vit.image_size;
  const int64_t patches = shape[1] - 1;
  const Size2d stated = config.image_size().value_or(vit.image_size);
  const Size2d grid(stated.height / vit.patch, stated.width / vit.patch);
  if (grid.height * grid.width == patches) return {grid.height * vit.patch, grid.width * vit.patch};
  const int64_t side = std::llround(std::sqrt(patches));
  return side * side == patches ? side * vit.patch : vit.image_size;
}

void fit(VitConfig& vit, const CheckpointSource& source, const ModelConfig& config) {
  vit.classes = count_classes(source, "head.weight", vit.features());
  vit.image_size = stored_image_size(vit, source, config);
  if (source.naming().library() == Library::transformers) {
    vit.epsilon = 1e-12F;
    vit.resampling = Resampling::plain;
  } else if (source.naming().library() == Library::torchvision) {
    vit.resampling = Resampling::aligned_corners;
  }
  vit.epsilon = config.layer_norm_epsilon().value_or(vit.epsilon);
}

// Sets the fields of `architecture` that follow the checkpoint, and builds it.
Network fit_and_assemble(Architecture& architecture, const Checkpoint& checkpoint,
                         const ModelConfig& config) {
  const auto source = std::make_shared<CheckpointSource>(checkpoint, KeyNaming::detect(checkpoint),
                                                         std::string(architecture.name));
  std::visit([&](auto& family) { fit(family, *source, config); }, architecture.config);
  return assemble(architecture, WeightsAccess::from_source(source));
}

// A sentence that names the architecture which the checkpoint fits, if one does.
std::string identify(const Checkpoint& checkpoint, const ModelConfig& config) {
  for (const KnownArchitecture& known : known_architectures()) {
    try {
      Architecture architecture = known.architecture;
      fit_and_assemble(architecture, checkpoint, config);
      return fmt::format(" This looks like {}{}.", architecture.name,
                         known.built_in() ? "" : ", which is not built in");
    } catch (const InvalidInput&) {
      continue;
    }
  }
  return "";
}

// What the library that named the keys most often does.
Preprocessing usual_preprocessing(const Architecture& architecture, Library library) {
  Preprocessing usual;
  const auto* vit = std::get_if<VitConfig>(&architecture.config);
  if (vit == nullptr) {
    if (library == Library::transformers) usual.filter = Preprocessing::Filter::bicubic;
    return usual;
  }
  if (library == Library::transformers) {
    usual = transformers_preprocessing({}, ImageProcessor::vit);
  } else if (library == Library::same_as_ours) {
    usual.crop_fraction = 0.9;
    usual.filter = Preprocessing::Filter::bicubic;
    usual.mean = usual.std = {0.5F, 0.5F, 0.5F};
  }
  usual.size = vit->image_size;
  return usual;
}

void add_preprocessing(Network& network, const Architecture& architecture,
                       const Checkpoint& checkpoint, const ModelConfig& config) {
  const bool is_vit = std::holds_alternative<VitConfig>(architecture.config);
  if (read_preprocessing(network, config, checkpoint.beside("preprocessor_config.json"),
                         is_vit ? ImageProcessor::vit : ImageProcessor::convnext)) {
    return;
  }
  const Library library = KeyNaming::detect(checkpoint).library();
  network.preprocessing = usual_preprocessing(architecture, library);
  const bool is_timm = is_vit && library == Library::same_as_ours;
  network.preprocessing_warnings.push_back(fmt::format(
      "no config beside the weights says how to preprocess images, so the usual way of {} is "
      "assumed",
      library == Library::transformers ? "transformers" : (is_timm ? "timm" : "torchvision")));
}

void add_labels(Network& network, const Architecture& architecture, const ModelConfig& config) {
  const int64_t classes =
      std::visit([](const auto& family) { return family.classes; }, architecture.config);
  const auto labels = config.labels();
  if (labels.empty()) return;
  if (std::ssize(labels) != classes || labels.rbegin()->first != classes - 1) {
    network.image_warnings.push_back(
        fmt::format("the {} labels in config.json do not match the checkpoint's {} classes, so "
                    "they are not used",
                    labels.size(), classes));
    return;
  }
  for (const auto& entry : labels) network.labels.push_back(entry.second);
}

Network from_checkpoint(Architecture architecture, const std::filesystem::path& path) {
  Checkpoint checkpoint(path);
  const std::vector<std::string> left_out = checkpoint.keep_classifier();
  const auto config_file = checkpoint.beside("config.json");
  const ModelConfig config(config_file ? Json::read(*config_file) : Json());
  Network network;
  try {
    network = fit_and_assemble(architecture, checkpoint, config);
  } catch (const CheckpointMismatch& mismatch) {
    throw InvalidInput(mismatch.what() + identify(checkpoint, config));
  }
  config.check(architecture);
  network.weights_source = path.string();
  if (!left_out.empty()) {
    network.warnings.push_back(fmt::format("Left out tensors that are no part of {}: {}.",
                                           network.name, some_in_quotes(left_out)));
  }
  add_preprocessing(network, architecture, checkpoint, config);
  add_labels(network, architecture, config);
  return network;
}

}  // namespace

Network build_network(const Architecture& architecture, const NetworkOptions& options) {
  if (!options.weights.empty()) return from_checkpoint(architecture, options.weights);
  Network network = assemble(architecture, Weights::random(options.seed));
  network.weights_source = fmt::format("random (seed {})", options.seed);
  network.preprocessing = usual_preprocessing(architecture, Library::torchvision);
  network.image_warnings.emplace_back("the weights are random, so the classes mean nothing");
  return network;
}

}  // namespace tenscope::detail
