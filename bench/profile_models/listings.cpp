#include "listings.hpp"

#include <fmt/format.h>

#include "tenscope/devices.hpp"
#include "tenscope/model.hpp"

namespace tenscope::cli {

std::string model_listing() {
  constexpr std::string_view kRow = "{:<10} {:>11} {:>16}  {}\n";
  std::string text = fmt::format(kRow, "model", "parameters", "FLOPs per image", "description");
  for (const BuiltInModel& model : list_models()) {
    text += fmt::format(kRow, model.name, model.parameters, model.flops, model.description);
  }
  return text;
}

std::string device_listing() {
  std::string text;
  for (const DeviceStatus& device : list_devices()) {
    text += fmt::format("{:<7} {}{}\n", device.name,
                        device.available ? "" : "not available: ", device.description);
  }
  return text;
}

}  // namespace tenscope::cli
