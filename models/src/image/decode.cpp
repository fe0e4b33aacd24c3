#include "image/decode.hpp"

#include <fmt/format.h>

#include "file_kind.hpp"
#include "image/codecs.hpp"
#include "tenscope/detail/float_mode.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kMaxMegapixels = 250;
constexpr int64_t kMaxSide = 1'000'000;
constexpr int64_t kMaxFileBytes = int64_t{1} << 30;

// `head` is the file's first bytes.
void require_image(const EncodedImage& head, int64_t file_bytes) {
  if (!head.bytes.starts_with(kJpegSignature) && !head.bytes.starts_with(kPngSignature)) {
    const std::optional<std::string> kind = recognise_file(head.bytes.substr(0, kFileHeadBytes));
    head.reject(kind ? fmt::format("is not a JPEG or PNG image: it is {}", *kind)
                     : "is not a JPEG or PNG image");
  }
  if (file_bytes > kMaxFileBytes) head.reject("is too large for an image: the limit is 1 GiB");
}

}  // namespace

void EncodedImage::reject(std::string_view problem) const {
  throw InvalidInput(fmt::format("{}: {}", name, problem));
}

void check_image_size(const EncodedImage& file, int64_t height, int64_t width) {
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxMegapixels * 1'000'000) {
    file.reject(fmt::format("claims {}x{} pixels; the limit is {} megapixels, and {} on a side",
                            width, height, kMaxMegapixels, kMaxSide));
  }
}

RgbImage decode_image(std::string_view bytes, std::string_view name) {
  const EncodedImage file{bytes, name};
  require_image(file, std::ssize(bytes));
  const StandardFloatMode mode;
  StoredImage stored = bytes.starts_with(kJpegSignature) ? decode_jpeg(file) : decode_png(file);
  return make_upright(std::move(stored.pixels), orientation_of(stored.metadata));
}

RgbImage decode_image(const InputFile& file) {
  require_image({file.head(kFileHeadBytes), file.path().native()}, file.size());
  return decode_image(file.head(file.size()), file.path().native());
}

}  // namespace tenscope::detail
