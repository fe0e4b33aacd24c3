#include "listings.hpp"

#include <fmt/format.h>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/network.hpp"

namespace tenscope::cli {
namespace {

int64_t flops_per_image(const detail::Network& network) {
  const Size2d size = network.preprocessing.size;
  const detail::Graph graph =
      detail::capture({{"input", {DType::f32, {1, 3, size.height, size.width}}}}, [&](auto inputs) {
        return std::vector<detail::Graph::Output>{{"output", network.forward(inputs[0])}};
      });
  int64_t macs = 0;
  for (const detail::Call& node : graph.nodes) {
    if (node.op) macs += node.op->cost(node.inputs, node.output.shape).macs;
  }
  return 2 * macs;
}

}  // namespace

std::string model_listing() {
  constexpr std::string_view kRow = "{:<10} {:>11} {:>16}  {}\n";
  std::string text = fmt::format(kRow, "model", "parameters", "FLOPs per image", "description");
  for (const detail::NetworkInfo& info : detail::list_networks()) {
    const detail::Network network = detail::make_network(info.name);
    text += fmt::format(kRow, info.name, network.parameters, flops_per_image(network),
                        info.description);
  }
  return text;
}

std::string device_listing() {
  std::string text;
  for (const detail::DeviceStatus& device : detail::list_devices()) {
    text += fmt::format("{:<7} {}{}\n", device.name,
                        device.available ? "" : "not available: ", device.description);
  }
  return text;
}

}  // namespace tenscope::cli
