#include "checkpoint/model_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <vector>

namespace tenscope::detail {
namespace {

// Keys that change the computation without changing a tensor, and the values we implement, as JSON
// spells them.
using Implemented = std::map<std::string, std::vector<std::string>, std::less<>>;

Implemented implemented(const ResNetConfig& /*config*/) {
  return {{"model_type", {R"("resnet")"}},
          {"hidden_act", {R"("relu")"}},
          {"downsample_in_first_stage", {"false"}},
          {"downsample_in_bottleneck", {"false"}},
          {"act_layer", {R"("relu")"}},
          {"global_pool", {R"("avg")", R"("fast")"}},
          {"output_stride", {"32"}}};
}

Implemented implemented(const VitConfig& config) {
  return {{"model_type", {R"("vit")"}},
          {"hidden_act", {R"("gelu")", R"("gelu_python")"}},
          {"num_attention_heads", {std::to_string(config.heads)}},
          {"act_layer", {R"("gelu")"}},
          {"global_pool", {R"("token")"}},
          {"num_heads", {std::to_string(config.heads)}}};
}

// Arguments of timm's constructors that matter only in training, or that show in the tensors.
bool is_harmless_argument(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "num_classes",    "in_chans",    "img_size", "dynamic_img_size", "strict_img_size",
      "patch_size",     "embed_dim",   "depth",    "mlp_ratio",        "qkv_bias",
      "class_token",    "block",       "layers",   "channels",         "stem_width",
      "zero_init_last", "weight_init", "fix_init", "pretrained"};
  return name.find("drop") != std::string_view::npos ||
         std::ranges::find(kNames, name) != std::end(kNames);
}

// timm names variants that share a plain model's tensors, such as resnetblur50, before the depth.
bool is_plain_timm_model(std::string_view name) {
  constexpr std::string_view kResNet = "resnet";
  const size_t start = name.find(kResNet);
  if (start != std::string_view::npos) {
    return name.substr(start + kResNet.size()).find_first_of("0123456789") == 0;
  }
  return (name.starts_with("vit_") || name.starts_with("deit_")) &&
         name.find("quickgelu") == std::string_view::npos;
}

void check_values(const Json& settings, const Implemented& values, std::string_view model) {
  for (const auto& [key, allowed] : values) {
    const Json value = settings[key];
    if (value && std::ranges::find(allowed, value.spelling()) == allowed.end()) {
      value.reject(fmt::format("{} implements only {}", model, allowed.front()));
    }
  }
}

// A data set of digits or years may well have numbers for names.
std::string label_text(const Json& name) {
  return name.is_number() ? name.spelling() : name.text();
}

std::map<int64_t, std::string> by_index(const Json& names) {
  std::map<int64_t, std::string> labels;
  if (names.is_list()) {
    for (const Json& name : names.items()) labels.emplace(labels.size(), label_text(name));
    return labels;
  }
  for (const auto& [key, name] : names.members()) {
    int64_t index = -1;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, index).ptr != end || index < 0) {
      name.reject("its key must be a class index");
    }
    labels[index] = label_text(name);
  }
  return labels;
}

}  // namespace

void ModelConfig::check(const Architecture& architecture) const {
  const Implemented values =
      std::visit([](const auto& config) { return implemented(config); }, architecture.config);
  check_values(json_, values, architecture.name);
  if (!timm_settings()) return;
  const Json name = json_["architecture"];
  if (name && !is_plain_timm_model(name.text())) {
    name.reject(fmt::format("{} does not implement that variant", architecture.name));
  }
  check_values(json_["model_args"], values, architecture.name);
  for (const auto& [key, value] : json_["model_args"].members()) {
    if (!value || value.spelling() == "false") continue;
    if (!values.contains(key) && !is_harmless_argument(key)) {
      value.reject(fmt::format("{} does not implement that option", architecture.name));
    }
  }
}

std::map<int64_t, std::string> ModelConfig::labels() const {
  if (json_["id2label"]) return by_index(json_["id2label"]);
  const Json timm = timm_settings();
  auto labels =
      by_index(json_["label_names"].otherwise(timm["label_names"]).otherwise(timm["labels"]));
  const Json descriptions = json_["label_descriptions"].otherwise(timm["label_descriptions"]);
  for (auto& entry : labels) {
    if (const Json description = descriptions[entry.second]) entry.second = description.text();
  }
  return labels;
}

std::string ModelConfig::family() const {
  const Json name = json_["model_type"].otherwise(json_["architecture"]);
  return name ? name.text() : "";
}

std::optional<int64_t> ModelConfig::heads() const {
  const Json heads = json_["num_attention_heads"].otherwise(json_["model_args"]["num_heads"]);
  return heads ? std::optional(heads.integer(1)) : std::nullopt;
}

std::optional<float> ModelConfig::layer_norm_epsilon() const {
  const Json epsilon = json_["layer_norm_eps"];
  if (!epsilon) return std::nullopt;
  if (epsilon.number() < 0) epsilon.reject("must not be negative");
  return static_cast<float>(epsilon.number());
}

std::optional<Size2d> ModelConfig::image_size() const {
  const Json size = json_["image_size"]
                        .otherwise(json_["model_args"]["img_size"])
                        .otherwise(timm_settings()["input_size"]);
  if (!size) return std::nullopt;
  return parse_image_size(size);
}

Json ModelConfig::timm_settings() const {
  if (json_["pretrained_cfg"]) return json_["pretrained_cfg"];
  // Early timm configs are flat.
  return json_["architecture"] && json_["input_size"] ? json_ : Json();
}

Size2d parse_image_size(const Json& value) {
  const auto side = [](const Json& number) { return number.integer(1, 65536); };
  if (value.is_object()) return {side(value["height"]), side(value["width"])};
  if (!value.is_list()) return side(value);
  const std::vector<Json> sizes = value.items();
  if (sizes.size() != 2 && sizes.size() != 3) value.reject("must end in a height and a width");
  return {side(sizes[sizes.size() - 2]), side(sizes.back())};
}

}  // namespace tenscope::detail
