#include "networks/registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr auto kBasic = ResNetConfig::Block::basic;
constexpr auto kBottleneck = ResNetConfig::Block::bottleneck;

// A ViT's numbers are its patch, width, depth, heads and MLP width.
constexpr KnownArchitecture kKnown[] = {
    {{"resnet18", ResNetConfig{kBasic, {2, 2, 2, 2}}}, "ResNet-18: 8 basic blocks"},
    {{"resnet50", ResNetConfig{kBottleneck, {3, 4, 6, 3}}}, "ResNet-50: 16 bottleneck blocks"},
    {{"vit_b_16", VitConfig{16, 768, 12, 12, 3072}}, "ViT-B/16: 12 blocks of width 768"},
    {{"vit_l_16", VitConfig{16, 1024, 24, 16, 4096}}, "ViT-L/16: 24 blocks of width 1024"},
    {{"resnet34", ResNetConfig{kBasic, {3, 4, 6, 3}}}},
    {{"resnet101", ResNetConfig{kBottleneck, {3, 4, 23, 3}}}},
    {{"resnet152", ResNetConfig{kBottleneck, {3, 8, 36, 3}}}},
    {{"vit_ti_16", VitConfig{16, 192, 12, 3, 768}}},
    {{"vit_s_16", VitConfig{16, 384, 12, 6, 1536}}},
    {{"vit_b_32", VitConfig{32, 768, 12, 12, 3072}}},
    {{"vit_l_32", VitConfig{32, 1024, 24, 16, 4096}}},
    {{"vit_h_14", VitConfig{14, 1280, 32, 16, 5120}}},
};

std::string simplified(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c == '-' || c == '_' || c == '/') continue;
    text += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return text;
}

}  // namespace

std::span<const KnownArchitecture> known_architectures() { return kKnown; }

std::vector<NetworkInfo> list_networks() {
  std::vector<NetworkInfo> networks;
  for (const KnownArchitecture& known : kKnown) {
    if (known.built_in()) networks.push_back({known.architecture.name, known.description});
  }
  return networks;
}

std::string canonical_network_name(std::string_view name) {
  std::vector<std::string_view> names;
  for (const NetworkInfo& info : list_networks()) names.push_back(info.name);
  const auto distance = [wanted = simplified(name)](std::string_view candidate) {
    return edit_distance(wanted, simplified(candidate));
  };
  const std::string_view nearest = *std::ranges::min_element(names, {}, distance);
  if (distance(nearest) == 0) return std::string(nearest);
  throw InvalidInput(fmt::format("unknown model {}; did you mean {}? The models are {}",
                                 in_quotes(name), nearest, fmt::join(names, ", ")));
}

Network make_network(std::string_view name, const NetworkOptions& options) {
  const auto name_of = [](const KnownArchitecture& known) { return known.architecture.name; };
  const std::string canonical = canonical_network_name(name);
  return build_network(std::ranges::find(kKnown, canonical, name_of)->architecture, options);
}

}  // namespace tenscope::detail
