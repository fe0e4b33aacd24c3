#include "networks/infer_architecture.hpp"

#include <fmt/format.h>

#include "checkpoint/checkpoint_source.hpp"
#include "networks/registry.hpp"

namespace tenscope::detail {
namespace {

// How many of `prefix`0`suffix`, `prefix`1`suffix` and so on there are.
int count_blocks(const CheckpointSource& source, std::string_view prefix, std::string_view suffix) {
  int count = 0;
  while (source.shape_of(fmt::format("{}{}{}", prefix, count, suffix))) ++count;
  return count;
}

// Empty unless it is there, of that rank, and holds anything.
std::optional<Shape> sized(const CheckpointSource& source, std::string_view name, int rank) {
  const std::optional<Shape> shape = source.shape_of(name);
  return shape && shape->rank() == rank && shape->elements() > 0 ? shape : std::nullopt;
}

std::optional<Architecture> as_resnet(const CheckpointSource& source) {
  const std::optional<Shape> stem = sized(source, "conv1.weight", 4);
  if (!stem || !source.shape_of("layer1.0.conv1.weight")) return {};
  ResNetConfig resnet{.width = (*stem)[0]};
  if (source.shape_of("layer1.0.conv3.weight")) resnet.block = ResNetConfig::Block::bottleneck;
  for (size_t stage = 0; stage < resnet.depths.size(); ++stage) {
    resnet.depths[stage] =
        std::max(1, count_blocks(source, fmt::format("layer{}.", stage + 1), ".conv1.weight"));
  }
  return Architecture{"", resnet};
}

// No tensor shows them, and timm's configs leave them to the model's name.
std::optional<int64_t> usual_heads(const VitConfig& vit) {
  for (const KnownArchitecture& known : known_architectures()) {
    const auto* other = std::get_if<VitConfig>(&known.architecture.config);
    if (other != nullptr && other->width == vit.width && other->depth == vit.depth)
      return other->heads;
  }
  return {};
}

std::optional<Architecture> as_vit(const CheckpointSource& source, const ModelConfig& config,
                                   const std::filesystem::path& path) {
  const std::optional<Shape> patches = sized(source, "patch_embed.proj.weight", 4);
  const std::optional<Shape> mlp = sized(source, "blocks.0.mlp.fc1.weight", 2);
  if (!patches || !mlp) return {};
  VitConfig vit{.patch = (*patches)[3],
                .width = (*patches)[0],
                .depth = count_blocks(source, "blocks.", ".mlp.fc1.weight"),
                .mlp_width = (*mlp)[0]};
  const std::optional<int64_t> heads = config.heads() ? config.heads() : usual_heads(vit);
  if (!heads || vit.width % *heads != 0) {
    throw InvalidInput(
        fmt::format("{}: holds a ViT of width {}; config.json must give a \"num_attention_heads\" "
                    "that divides it",
                    path.string(), vit.width));
  }
  vit.heads = *heads;
  return Architecture{"", vit};
}

}  // namespace

std::optional<Architecture> infer_architecture(const Checkpoint& checkpoint,
                                               const ModelConfig& config) {
  const CheckpointSource source(checkpoint, KeyNaming::detect(checkpoint), "");
  if (const auto resnet = as_resnet(source)) return resnet;
  return as_vit(source, config, checkpoint.path());
}

}  // namespace tenscope::detail
