// Photos as model input.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenscope/ops.hpp"

namespace tenscope {

/// How a photo becomes a model's input. The defaults are torchvision's for ImageNet.
struct Preprocessing {
  enum class Filter : uint8_t { nearest, bilinear, bicubic, lanczos };

  /// The size of the result, at most 16384 on a side.
  Size2d size = 224;
  /// The photo is scaled until `size` is this share of its short side, then cropped in the centre.
  /// From 0.01 to 1.
  double crop_fraction = 0.875;
  /// Scales each side on its own to `size / crop_fraction`, without keeping the aspect ratio.
  bool squash = false;
  Filter filter = Filter::bilinear;
  /// Each channel becomes (value * rescale - mean) / std, with values from 0 to 255.
  float rescale = 1.0F / 255;
  std::array<float, 3> mean = {0.485F, 0.456F, 0.406F};
  std::array<float, 3> std = {0.229F, 0.224F, 0.225F};
};

/// A picture in the caller's memory, with a byte for each channel, and its rows from the top.
struct Pixels {
  /// Alpha is dropped, as it is from a file.
  enum class Format : uint8_t { rgb, bgr, rgba, bgra, grey, grey_alpha };

  std::span<const uint8_t> bytes;
  int64_t height = 0, width = 0;
  Format format = Format::rgb;
  /// From one row to the next; 0 for rows without padding.
  int64_t row_bytes = 0;
};

/// Turns pictures into a model's input, as `load_images` and a sweep's `data` do. Used by one
/// thread at a time. It shares the work among the threads of the caller's `Context`, and reports
/// the steps "preprocess/decode", "preprocess/resize" and "preprocess/normalize".
class Preprocessor {
 public:
  /// Throws `InvalidInput` for settings that make no sense.
  explicit Preprocessor(const Preprocessing& preprocessing = {});
  Preprocessor(Preprocessor&&) noexcept;
  Preprocessor& operator=(Preprocessor&&) noexcept;
  ~Preprocessor();

  /// `input` is one contiguous picture on the CPU, such as `batch.select(0, i)`: [3, height, width]
  /// or [height, width, 3], with or without a batch of 1. f32 is normalised, and u8 is not. A
  /// picture of the same size as an earlier one allocates nothing.
  void operator()(const Pixels& pixels, const Tensor& input);
  /// The bytes of a JPEG or PNG file. Decoding them allocates.
  void operator()(std::span<const uint8_t> encoded, const Tensor& input);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// JPEG and PNG files as one [files, 3, height, width] tensor, upright and in RGB.
/// Throws `InvalidInput` for a file that is no such image, is damaged, or is above 250 megapixels.
Tensor load_images(const std::vector<std::filesystem::path>& files,
                   const Preprocessing& preprocessing = {});

/// The names of a model's classes, from a text file with one on each line, or from a config.json.
std::vector<std::string> load_labels(const std::filesystem::path& file);

}  // namespace tenscope
