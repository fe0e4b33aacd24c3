#include <new>

#include "image/decode.hpp"
#include "image/preprocess.hpp"
#include "tenscope/detail/image_file.hpp"
#include "tenscope/detail/recording.hpp"
#include "tenscope/error.hpp"
#include "tenscope/image.hpp"

namespace tenscope {
namespace detail {
namespace {

template <class Use>
void with_decoded(const std::filesystem::path& file, Use use) {
  try {
    use(decode_image(InputFile(file)));
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(file.string() + ": not enough memory to decode it");
  }
}

}  // namespace

void check_images(std::span<const std::filesystem::path> files,
                  const Preprocessing& preprocessing) {
  check_preprocessing(preprocessing);
  for (const std::filesystem::path& file : files) with_decoded(file, [](const RgbImage&) {});
}

std::optional<PhotoFormat> photo_format(const DeclaredInput& input, const Shape& shape) {
  const DType dtype = input.dtype;
  if (input.batch_axis == -1 && shape.rank() == 3) {
    return shape[0] == 3 ? PhotoFormat{dtype, false, {shape[1], shape[2]}, false}
                         : PhotoFormat{dtype, true, {shape[0], shape[1]}, false};
  }
  if ((dtype != DType::f32 && dtype != DType::u8) || shape.rank() != 4) return std::nullopt;
  if (shape[1] != 3 && shape[3] == 3) return PhotoFormat{dtype, true, {shape[1], shape[2]}};
  if (shape[1] != 3 && shape[1] >= 0) return std::nullopt;
  return PhotoFormat{dtype, false, {shape[2], shape[3]}};
}

std::optional<PhotoFormat> photo_format(const DeclaredInput& input) {
  if (!input.dimensions) return photo_format(input, {-1, -1, -1, -1});
  Shape shape;
  for (const auto& dimension : *input.dimensions) shape.push_back(dimension.size);
  return photo_format(input, shape);
}

void load_image(const std::filesystem::path& file, const Preprocessing& preprocessing,
                const Tensor& slot) {
  // Reading the samples is no part of what a session measures.
  const RecorderBinding unrecorded(nullptr);
  with_decoded(file,
               [&](const RgbImage& photo) { Preprocessor{preprocessing}(photo.pixels(), slot); });
}

}  // namespace detail

Tensor load_images(const std::vector<std::filesystem::path>& files,
                   const Preprocessing& preprocessing) {
  if (files.empty()) throw InvalidInput("load_images needs at least one file");
  detail::check_preprocessing(preprocessing);
  const detail::PhotoFormat format{.size = preprocessing.size};
  Tensor batch = Tensor::empty(format.shape(std::ssize(files)));
  for (int64_t i = 0; i < batch.size(0); ++i)
    detail::load_image(files[i], preprocessing, batch.select(0, i));
  return batch;
}

}  // namespace tenscope
