#include "checkpoint/preprocessing_config.hpp"

#include <algorithm>
#include <cmath>

#include "checkpoint/model_config.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

using Filter = Preprocessing::Filter;
using PerChannel = std::array<float, 3>;

constexpr PerChannel kHalves = {0.5F, 0.5F, 0.5F};

// Three numbers, or one for all channels.
PerChannel per_channel(const Json& value, PerChannel values, double (Json::*read)() const) {
  if (!value) return values;
  const std::vector<Json> items = value.is_list() ? value.items() : std::vector{value};
  if (items.size() != 1 && items.size() != 3) value.reject("must hold one number or three");
  for (size_t c = 0; c < 3; ++c) values[c] = static_cast<float>((items[c % items.size()].*read)());
  return values;
}

// timm gives a filter's name, transformers its number in Pillow.
Filter parse_filter(const Json& value, Filter if_absent) {
  if (!value) return if_absent;
  const std::string spelling = value.spelling();
  if (spelling == "0" || spelling == R"("nearest")") return Filter::nearest;
  if (spelling == "1" || spelling == R"("lanczos")") return Filter::lanczos;
  if (spelling == "2" || spelling == R"("bilinear")") return Filter::bilinear;
  if (spelling == "3" || spelling == R"("bicubic")") return Filter::bicubic;
  value.reject("only nearest (0), lanczos (1), bilinear (2) and bicubic (3) are implemented");
}

double parse_crop_fraction(const Json& value) {
  if (!value) return Preprocessing().crop_fraction;
  if (value.number() < 0.01 || value.number() > 1) value.reject("must be from 0.01 to 1");
  return value.number();
}

void read_convnext_geometry(const Json& settings, Preprocessing& result) {
  constexpr int64_t kSquashedFrom = 384;
  const Json size = settings["size"];
  const Json side = size.is_object() ? size["shortest_edge"].otherwise(size) : size;
  result.size = side ? parse_image_size(side) : kSquashedFrom;
  result.squash = result.size.height >= kSquashedFrom;
  result.crop_fraction = result.squash ? 1 : parse_crop_fraction(settings["crop_pct"]);
}

// The fraction whose rounded-down inverse takes `cropped` back to `resized`.
double fraction_between(int64_t cropped, int64_t resized) {
  const double fraction = static_cast<double>(cropped) / static_cast<double>(resized);
  const bool exact = static_cast<double>(cropped) / fraction >= static_cast<double>(resized);
  return exact ? fraction : std::nextafter(fraction, 0.0);
}

// A resize, then perhaps a crop in the centre.
void read_plain_geometry(const Json& settings, Preprocessing& result) {
  const Json size = settings["size"];
  result.squash = !size.is_object() || !size["shortest_edge"];
  const Json side = result.squash ? size : size["shortest_edge"];
  const Size2d resized = side ? parse_image_size(side) : Preprocessing().size;
  const Json crop = settings["crop_size"];
  const bool cropped = crop && settings["do_center_crop"].flag(false);
  if (!result.squash && !cropped) size.reject("a shortest edge is implemented only with a crop");
  result.size = cropped ? parse_image_size(crop) : resized;
  if (result.size.height > resized.height ||
      result.size.height * resized.width != result.size.width * resized.height) {
    crop.reject("only a crop within \"size\" and of its proportions is implemented");
  }
  result.crop_fraction = fraction_between(result.size.height, resized.height);
}

}  // namespace

bool keeps_proportions(const Json& settings) {
  const Json size = settings["size"];
  const bool by_edge = size.is_object() && (size["shortest_edge"] || size["longest_edge"]);
  return !settings["do_resize"].flag(true) || !size ||
         (by_edge && !settings["do_center_crop"].flag(false) && !settings["crop_pct"]);
}

Preprocessing timm_preprocessing(const Json& settings) {
  Preprocessing result;
  if (settings["input_size"]) result.size = parse_image_size(settings["input_size"]);
  result.crop_fraction = parse_crop_fraction(settings["crop_pct"]);
  if (const Json mode = settings["crop_mode"]) {
    result.squash = mode.text() == "squash";
    if (!result.squash && mode.text() != "center") {
      mode.reject(R"(only "center" and "squash" are implemented)");
    }
  }
  result.filter = parse_filter(settings["interpolation"], Filter::bicubic);
  result.mean = per_channel(settings["mean"], result.mean, &Json::number);
  result.std = per_channel(settings["std"], result.std, &Json::positive_number);
  return result;
}

Preprocessing transformers_preprocessing(const Json& settings, ImageProcessor processor) {
  const Json type = settings["image_processor_type"].otherwise(settings["feature_extractor_type"]);
  const bool convnext =
      type ? type.text().starts_with("ConvNext") : processor == ImageProcessor::convnext;
  const bool other = processor == ImageProcessor::other;
  if (!other && !settings["do_resize"].flag(true)) {
    settings["do_resize"].reject("photos are always resized to the model's input");
  }
  Preprocessing result;
  if (convnext) {
    read_convnext_geometry(settings, result);
  } else if (other && keeps_proportions(settings)) {
    result.squash = true;
    result.crop_fraction = 1;
    if (const Json size = settings["size"]; size.is_object() && size["shortest_edge"])
      result.size = parse_image_size(size["shortest_edge"]);
  } else {
    read_plain_geometry(settings, result);
  }
  result.filter = parse_filter(settings["resample"], convnext ? Filter::bicubic : Filter::bilinear);
  if (!settings["do_rescale"].flag(true)) {
    result.rescale = 1;
  } else if (const Json factor = settings["rescale_factor"]) {
    result.rescale = static_cast<float>(factor.positive_number());
  }
  result.mean = {0, 0, 0};
  result.std = {1, 1, 1};
  if (settings["do_normalize"].flag(!other || settings["image_mean"])) {
    result.mean = per_channel(settings["image_mean"], kHalves, &Json::number);
    result.std = per_channel(settings["image_std"], kHalves, &Json::positive_number);
  }
  return result;
}

std::vector<std::string> ignored_preprocessing(const Json& settings) {
  constexpr std::array kImplemented = {"do_resize", "do_center_crop", "do_rescale", "do_normalize",
                                       "do_convert_rgb"};
  constexpr std::array kOtherSteps = {"include_top", "rescale_offset"};  // EfficientNet's
  std::vector<std::string> warnings;
  for (const auto& [key, value] : settings.members()) {
    const bool is_step = key.starts_with("do_") || std::ranges::count(kOtherSteps, key) > 0;
    if (!is_step || !value || value.spelling() == "false") continue;
    if (std::ranges::count(kImplemented, key) > 0) continue;
    warnings.push_back("preprocessor_config.json asks for " + in_quotes(key) +
                       ", which is not implemented, so the classes may be wrong");
  }
  return warnings;
}

}  // namespace tenscope::detail
