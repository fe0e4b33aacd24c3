#include "image/decode.hpp"

#include <fmt/format.h>

#include "file_kind.hpp"
#include "image/codecs.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kMaxMegapixels = 250;
constexpr int64_t kMaxSide = 1'000'000;
constexpr int64_t kMaxFileBytes = int64_t{1} << 30;

StoredImage decode_stored(const InputFile& file) {
  const std::string head = file.head(kFileHeadBytes);
  const bool is_jpeg = head.starts_with(kJpegSignature);
  if (is_jpeg || head.starts_with(kPngSignature)) {
    if (file.size() > kMaxFileBytes) file.reject("is too large for an image: the limit is 1 GiB");
    return is_jpeg ? decode_jpeg(file) : decode_png(file);
  }
  const std::optional<std::string> kind = recognise_file(head);
  file.reject(kind ? fmt::format("is not a JPEG or PNG image: it is {}", *kind)
                   : "is not a JPEG or PNG image");
}

}  // namespace

void check_image_size(const InputFile& file, int64_t height, int64_t width) {
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxMegapixels * 1'000'000) {
    file.reject(fmt::format("claims {}x{} pixels; the limit is {} megapixels, and {} on a side",
                            width, height, kMaxMegapixels, kMaxSide));
  }
}

RgbImage decode_image(const InputFile& file) {
  StoredImage stored = decode_stored(file);
  return make_upright(std::move(stored.pixels), orientation_of(stored.metadata));
}

}  // namespace tenscope::detail
