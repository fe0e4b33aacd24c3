#include <new>

#include "image/decode.hpp"
#include "image/preprocess.hpp"
#include "tenscope/detail/float_mode.hpp"
#include "tenscope/error.hpp"
#include "tenscope/image.hpp"

namespace tenscope {

Tensor load_images(const std::vector<std::filesystem::path>& files,
                   const Preprocessing& preprocessing) {
  if (files.empty()) throw InvalidInput("load_images needs at least one file");
  detail::check_preprocessing(preprocessing);
  const detail::StandardFloatMode mode;
  const auto [height, width] = preprocessing.size;
  Tensor batch = Tensor::empty({std::ssize(files), detail::RgbImage::kChannels, height, width});
  const size_t per_image = batch.elements() / files.size();
  for (size_t i = 0; i < files.size(); ++i) {
    try {
      detail::preprocess(detail::decode_image(detail::InputFile(files[i])), preprocessing,
                         batch.data().subspan(i * per_image, per_image));
    } catch (const std::bad_alloc&) {
      throw OutOfMemory(files[i].string() + ": not enough memory to decode it");
    }
  }
  return batch;
}

}  // namespace tenscope
