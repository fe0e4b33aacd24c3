#include "checkpoint/key_naming.hpp"

#include <algorithm>
#include <optional>

namespace tenscope::detail {
namespace {

using Rule = KeyNaming::Rule;

constexpr Rule kTransformersResNet[] = {
    {"conv1.", "resnet.embedder.embedder.convolution."},
    {"bn1.", "resnet.embedder.embedder.normalization."},
    {"layer#.#.conv#.", "resnet.encoder.stages.@.layers.#.layer.@.convolution."},
    {"layer#.#.bn#.", "resnet.encoder.stages.@.layers.#.layer.@.normalization."},
    {"layer#.#.downsample.0.", "resnet.encoder.stages.@.layers.#.shortcut.convolution."},
    {"layer#.#.downsample.1.", "resnet.encoder.stages.@.layers.#.shortcut.normalization."},
    {"fc.", "classifier.1."},
};

constexpr Rule kTransformersVit[] = {
    {"patch_embed.proj.", "vit.embeddings.patch_embeddings.projection."},
    {"cls_token", "vit.embeddings.cls_token"},
    {"pos_embed", "vit.embeddings.position_embeddings"},
    {"blocks.#.norm1.", "vit.encoder.layer.#.layernorm_before."},
    {"blocks.#.attn.qkv.", "vit.encoder.layer.#.attention.attention.{query,key,value}."},
    {"blocks.#.attn.proj.", "vit.encoder.layer.#.attention.output.dense."},
    {"blocks.#.norm2.", "vit.encoder.layer.#.layernorm_after."},
    {"blocks.#.mlp.fc1.", "vit.encoder.layer.#.intermediate.dense."},
    {"blocks.#.mlp.fc2.", "vit.encoder.layer.#.output.dense."},
    {"norm.", "vit.layernorm."},
    {"head.", "classifier."},
};

// What state_dict() gives in transformers 5. save_pretrained() still writes the names above.
constexpr Rule kTransformers5Blocks[] = {
    {"blocks.#.norm1.", "vit.layers.#.layernorm_before."},
    {"blocks.#.attn.qkv.", "vit.layers.#.attention.{q,k,v}_proj."},
    {"blocks.#.attn.proj.", "vit.layers.#.attention.o_proj."},
    {"blocks.#.norm2.", "vit.layers.#.layernorm_after."},
    {"blocks.#.mlp.", "vit.layers.#.mlp."},
};

constexpr Rule kTorchvisionVit[] = {
    {"patch_embed.proj.", "conv_proj."},
    {"cls_token", "class_token"},
    {"pos_embed", "encoder.pos_embedding"},
    {"blocks.#.norm#.", "encoder.layers.encoder_layer_#.ln_#."},
    {"blocks.#.attn.qkv.", "encoder.layers.encoder_layer_#.self_attention.in_proj_"},
    {"blocks.#.attn.proj.", "encoder.layers.encoder_layer_#.self_attention.out_proj."},
    {"blocks.#.mlp.fc1.", "encoder.layers.encoder_layer_#.mlp.0."},
    {"blocks.#.mlp.fc2.", "encoder.layers.encoder_layer_#.mlp.3."},
    {"norm.", "encoder.ln."},
    {"head.", "heads.head."},
};

constexpr Rule kOldTorchvisionMlp[] = {
    {"blocks.#.mlp.fc#.", "encoder.layers.encoder_layer_#.mlp.linear_#."},
};

std::optional<std::string> apply(const Rule& rule, std::string_view name) {
  std::vector<int> numbers;
  for (const char expected : rule.ours) {
    const size_t length = expected == '#' ? name.find_first_not_of("0123456789")
                                          : static_cast<size_t>(name.starts_with(expected));
    if (length == 0 || length == std::string_view::npos) return std::nullopt;
    if (expected == '#') numbers.push_back(std::stoi(std::string(name.substr(0, length))));
    name.remove_prefix(length);
  }
  std::string key;
  size_t next = 0;
  for (const char c : rule.theirs) {
    if (c == '#' || c == '@') {
      key += std::to_string(numbers.at(next++) - (c == '@' ? 1 : 0));
    } else {
      key += c;
    }
  }
  return key.append(name);
}

std::vector<std::string> expand_braces(const std::string& key) {
  const size_t open = key.find('{');
  if (open == std::string::npos) return {key};
  const size_t close = key.find('}');
  std::vector<std::string> keys;
  for (size_t begin = open + 1; begin < close;) {
    const size_t end = key.find_first_of(",}", begin);
    keys.push_back(key.substr(0, open) + key.substr(begin, end - begin) + key.substr(close + 1));
    begin = end + 1;
  }
  return keys;
}

}  // namespace

KeyNaming::KeyNaming(Library library, std::span<const Rule> rules, std::span<const Rule> more_rules)
    : library_(library), rules_(rules.begin(), rules.end()) {
  rules_.insert(rules_.end(), more_rules.begin(), more_rules.end());
}

KeyNaming KeyNaming::detect(const Checkpoint& checkpoint) {
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(checkpoint.entries(), [&](const auto& entry) {
      return entry.first.find(part) != std::string::npos;
    });
  };
  if (has("encoder.stages.")) return {Library::transformers, kTransformersResNet};
  if (has(".layernorm_before.")) {
    if (has(".q_proj.")) return {Library::transformers, kTransformers5Blocks, kTransformersVit};
    return {Library::transformers, kTransformersVit};
  }
  if (has(".encoder_layer_")) {
    if (has(".mlp.linear_1.")) return {Library::torchvision, kOldTorchvisionMlp, kTorchvisionVit};
    return {Library::torchvision, kTorchvisionVit};
  }
  return {};
}

std::vector<std::string> KeyNaming::keys_of(std::string_view name) const {
  for (const Rule& rule : rules_) {
    if (const auto key = apply(rule, name)) return expand_braces(*key);
  }
  return {std::string(name)};
}

}  // namespace tenscope::detail
