#include "image/decode.hpp"

#include <fmt/format.h>

#include "file_kind.hpp"
#include "image/codecs.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t max_megapixels = 250;
constexpr int64_t max_side = 1'000'000;
constexpr int64_t max_file_bytes = int64_t{1} << 30;

StoredImage decode_stored(const InputFile& file) {
  const std::string head = file.head(file_head_bytes);
  const bool is_jpeg = head.starts_with(jpeg_signature);
  if (is_jpeg || head.starts_with(png_signature)) {
    if (file.size() > max_file_bytes) file.reject("is too large for an image: the limit is 1 GiB");
    return is_jpeg ? decode_jpeg(file) : decode_png(file);
  }
  const std::optional<std::string> kind = recognise_file(head);
  file.reject(kind ? fmt::format("is not a JPEG or PNG image: it is {}", *kind)
                   : "is not a JPEG or PNG image");
}

}  // namespace

void check_image_size(const InputFile& file, int64_t height, int64_t width) {
  if (height > max_side || width > max_side || height * width > max_megapixels * 1'000'000) {
    file.reject(fmt::format("claims {}x{} pixels; the limit is {} megapixels, and {} on a side",
                            width, height, max_megapixels, max_side));
  }
}

RgbImage decode_image(const InputFile& file) {
  StoredImage stored = decode_stored(file);
  return make_upright(std::move(stored.pixels), orientation_of(stored.metadata));
}

}  // namespace tenscope::detail
