// From pixels to a model's input.
#include <fmt/format.h>

#include <array>

#include "image/decode.hpp"
#include "image/preprocess.hpp"
#include "tenscope/detail/float_mode.hpp"
#include "tenscope/detail/runtime.hpp"
#include "tenscope/detail/shared_sites.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace {

using namespace detail;

constexpr int64_t kRgb = 3;

/// With `row_bytes` set.
Pixels checked(Pixels pixels) {
  constexpr int64_t kLongestSide = 1'000'000;
  if (std::min(pixels.height, pixels.width) < 1 ||
      std::max(pixels.height, pixels.width) > kLongestSide) {
    throw InvalidInput(
        fmt::format("the picture has {} rows of {} pixels, but each side must be from 1 to {}",
                    pixels.height, pixels.width, kLongestSide));
  }
  const int64_t used = pixels.width * bytes_per_pixel(pixels.format);
  if (pixels.row_bytes == 0) pixels.row_bytes = used;
  if (pixels.row_bytes < used) {
    throw InvalidInput(fmt::format("the picture's rows are {} bytes apart, but each takes {}",
                                   pixels.row_bytes, used));
  }
  const int64_t before_last_row = std::ssize(pixels.bytes) - used;
  if (before_last_row < 0 || before_last_row / pixels.row_bytes < pixels.height - 1) {
    throw InvalidInput(
        fmt::format("the picture has {} bytes, too few for {} rows of {} that are {} apart",
                    pixels.bytes.size(), pixels.height, used, pixels.row_bytes));
  }
  return pixels;
}

/// Whether the channels come last. Throws for a tensor that is not one picture of this size.
bool has_channels_last(const Tensor& input, Size2d size) {
  const Shape& given = input.shape();
  const Shape shape = given.rank() == 4 && given[0] == 1 ? sub_shape(given, 1, 4) : given;
  const bool planar = shape == Shape{kRgb, size.height, size.width};
  if ((planar || shape == Shape{size.height, size.width, kRgb}) &&
      (input.dtype() == DType::f32 || input.dtype() == DType::u8)) {
    return !planar;
  }
  throw InvalidInput(fmt::format(
      "the input is {0} {1}, but one picture is f32 or u8 [3, {2}, {3}] or [{2}, {3}, 3]",
      to_string(input.dtype()), to_string(given), size.height, size.width));
}

/// Where a pixel has its red, green and blue.
std::array<int, kRgb> channel_places(Pixels::Format format) {
  using enum Pixels::Format;
  if (format == bgr || format == bgra) return {2, 1, 0};
  if (format == grey || format == grey_alpha) return {0, 0, 0};
  return {0, 1, 2};
}

/// `value_of(channel, byte)` gives each element.
template <class T, class Value>
void write_channels(std::span<const uint8_t> wide, Pixels::Format format, std::span<T> values,
                    bool channels_last, Queue& queue, Value value_of) {
  constexpr int64_t kTaskPixels = 16384;
  const int64_t pixels = std::ssize(values) / kRgb;
  const auto [pixel_step, channel_step] =
      channels_last ? std::pair(kRgb, 1L) : std::pair(1L, pixels);
  queue.parallel_for(divide_up(pixels, kTaskPixels),
                     [&, step = pixel_step, plane = channel_step](int64_t task, int) {
                       const int64_t end = std::min(pixels, (task + 1) * kTaskPixels);
                       for (int channel = 0; channel < kRgb; ++channel) {
                         const uint8_t* from = wide.data() + channel_places(format)[channel];
                         T* to = values.data() + channel * plane;
                         for (int64_t i = task * kTaskPixels; i < end; ++i)
                           to[i * step] = value_of(channel, from[i * kWidePixelBytes]);
                       }
                     });
}

struct HostStep {
  std::string_view kind, kernel, precision;
  Shape input, output;
  int64_t bytes = 0;
  int64_t operations = 0;

  std::shared_ptr<const OpSite> site(Where where = Where::current()) const {
    const std::span<const int64_t> input_shape(input.begin(), input.end());
    return share_op({.kind = kind,
                     .layer = "preprocess",
                     .kernel = kernel,
                     .input_shapes = {&input_shape, 1},
                     .output_shape = {output.begin(), output.end()},
                     .executed_flops = operations,
                     .bytes = bytes,
                     .where = where,
                     .precision = precision});
  }
};

}  // namespace

struct Preprocessor::State {
  Preprocessing settings;
  Resizer resizer;
  /// The normalised value of each byte in each channel.
  std::array<std::array<float, 256>, kRgb> values{};
};

Preprocessor::Preprocessor(const Preprocessing& preprocessing)
    : state_(std::make_unique<State>(State{preprocessing})) {
  check_preprocessing(preprocessing);
  const StandardFloatMode mode;
  for (int channel = 0; channel < kRgb; ++channel) {
    for (int byte = 0; byte < 256; ++byte) {
      state_->values[channel][byte] =
          (static_cast<float>(byte) * preprocessing.rescale - preprocessing.mean[channel]) /
          preprocessing.std[channel];
    }
  }
}

Preprocessor::Preprocessor(Preprocessor&&) noexcept = default;
Preprocessor& Preprocessor::operator=(Preprocessor&&) noexcept = default;
Preprocessor::~Preprocessor() = default;

void Preprocessor::operator()(const Pixels& pixels, const Tensor& input) {
  const Preprocessing& settings = state_->settings;
  const Pixels picture = checked(pixels);
  const bool channels_last = has_channels_last(input, settings.size);
  const StandardFloatMode mode;
  Queue& queue = Runtime::current({}).queue();
  const Shape resized_shape{settings.size.height, settings.size.width, kWidePixelBytes};

  std::span<const uint8_t> resized;
  run_host_step(
      [&] {
        const ResizeWindow window = centre_window({picture.height, picture.width}, settings);
        resized = state_->resizer.resize(picture, window, settings.filter, queue);
      },
      [&] {
        const int64_t channels = bytes_per_pixel(picture.format);
        const Resizer::Work work = state_->resizer.last_work();
        return HostStep{"resize",
                        "two_pass",
                        "int32",
                        {picture.height, picture.width, channels},
                        resized_shape,
                        work.read_bytes + std::ssize(resized),
                        2 * work.multiply_adds}
            .site();
      });
  run_host_step(
      [&] {
        if (input.dtype() == DType::u8) {
          return write_channels(resized, picture.format, input.data<uint8_t>(), channels_last,
                                queue, [](int /*channel*/, uint8_t byte) { return byte; });
        }
        write_channels(
            resized, picture.format, input.data(), channels_last, queue,
            [&table = state_->values](int channel, uint8_t byte) { return table[channel][byte]; });
      },
      [&] {
        return HostStep{"normalize",   "lookup",      "",
                        resized_shape, input.shape(), std::ssize(resized) + input.bytes()}
            .site();
      });
}

void Preprocessor::operator()(std::span<const uint8_t> encoded, const Tensor& input) {
  has_channels_last(input, state_->settings.size);  // before the decoding is spent
  const std::string_view bytes(reinterpret_cast<const char*>(encoded.data()), encoded.size());
  RgbImage image;
  // A site for each length of file would fill a long session, so the step names only the pixels.
  run_host_step([&] { image = decode_image(bytes, "the encoded picture"); },
                [&] {
                  const Shape shape{image.height, image.width, kRgb};
                  return HostStep{"decode", bytes.starts_with('\xFF') ? "libjpeg" : "libpng",
                                  "",       shape,
                                  shape,    std::ssize(image.values)}
                      .site();
                });
  (*this)(image.pixels(), input);
}

}  // namespace tenscope
