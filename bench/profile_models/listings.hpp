// The texts of --list-models and --list-devices.
#pragma once

#include <string>

namespace tenscope::cli {

std::string model_listing();
std::string device_listing();

}  // namespace tenscope::cli
