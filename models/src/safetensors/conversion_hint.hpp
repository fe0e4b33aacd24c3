#pragma once

#include <string_view>

namespace tenscope::detail {

/// For someone who has a .pth or .bin file. Those are pickles, which only Python can read.
inline constexpr std::string_view kConversionHint =
    "Convert it in Python: safetensors.torch.save_file(torch.load(FILE, map_location=\"cpu\"), "
    "\"model.safetensors\")";

}  // namespace tenscope::detail
