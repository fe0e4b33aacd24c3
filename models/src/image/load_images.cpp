#include <new>

#include "image/decode.hpp"
#include "image/preprocess.hpp"
#include "tenscope/detail/float_mode.hpp"
#include "tenscope/detail/image_file.hpp"
#include "tenscope/error.hpp"
#include "tenscope/image.hpp"

namespace tenscope {
namespace detail {
namespace {

template <class Use>
void with_decoded(const std::filesystem::path& file, Use use) {
  const StandardFloatMode mode;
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

void load_image(const std::filesystem::path& file, const Preprocessing& preprocessing,
                std::span<float> pixels) {
  with_decoded(file, [&](const RgbImage& image) { preprocess(image, preprocessing, pixels); });
}

}  // namespace detail

Tensor load_images(const std::vector<std::filesystem::path>& files,
                   const Preprocessing& preprocessing) {
  if (files.empty()) throw InvalidInput("load_images needs at least one file");
  detail::check_preprocessing(preprocessing);
  const auto [height, width] = preprocessing.size;
  Tensor batch = Tensor::empty({std::ssize(files), detail::RgbImage::kChannels, height, width});
  const size_t per_image = batch.elements() / files.size();
  for (size_t i = 0; i < files.size(); ++i) {
    detail::load_image(files[i], preprocessing, batch.data().subspan(i * per_image, per_image));
  }
  return batch;
}

}  // namespace tenscope
