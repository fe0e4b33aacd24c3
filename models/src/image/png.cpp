#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "image/codecs.hpp"

namespace tenscope::detail {
namespace {

/// Each may inflate to 8 MB. Later ones are skipped.
constexpr uint32_t kMaxTextChunks = 64;

class PngDecoder {
 public:
  explicit PngDecoder(const EncodedImage& file) : file_(file), unread_(file.bytes) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredImage decode() {
    read_header();
    check_image_size(file_, height(), width());
    RgbImage pixels = read_pixels();
    // Metadata may follow. The pixels have passed their checksums, so a ragged end does no harm.
    completes(on_failure_, [&] { png_read_end(png_, info_); });
    return {std::move(pixels), metadata()};
  }

 private:
  [[noreturn]] static void on_error(png_structp png, const char* message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    // The message may live in a frame that the jump leaves.
    std::strncpy(self.reason_.data(), message, self.reason_.size() - 1);
    std::longjmp(self.on_failure_, 1);
  }

  /// libpng only warns of faults that leave the pixels intact.
  static void on_warning(png_structp /*png*/, const char* /*message*/) {}

  static void on_read(png_structp png, png_bytep destination, size_t count) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    self.reached_end_ = count > self.unread_.size();
    if (self.reached_end_) png_error(png, "the file ends early");
    std::copy_n(self.unread_.data(), count, destination);
    self.unread_.remove_prefix(count);
  }

  template <class Calls>
  void run(const Calls& calls) {
    if (completes(on_failure_, calls)) return;
    if (reached_end_) file_.reject("is a truncated PNG image");
    file_.reject(fmt::format("is a damaged PNG image ({})", reason_.data()));
  }

  int64_t height() const { return png_get_image_height(png_, info_); }
  int64_t width() const { return png_get_image_width(png_, info_); }

  void read_header() {
    run([&] {
      png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning);
      info_ = png_create_info_struct(png_);
    });
    if (info_ == nullptr) throw std::bad_alloc();
    run([&] {
      png_set_read_fn(png_, this, on_read);
      // check_image_size applies the limit, with a better message.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_set_chunk_cache_max(png_, kMaxTextChunks);
      png_read_info(png_, info_);
    });
  }

  RgbImage read_pixels() {
    RgbImage image = RgbImage::black(height(), width());
    run([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_gray_to_rgb(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < image.height; ++y) png_read_row(png_, image.pixel(y, 0), nullptr);
      }
    });
    return image;
  }

  ImageMetadata metadata() const {
    ImageMetadata found;
    png_uint_32 exif_bytes = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &exif_bytes, &exif) != 0) {
      found.exif.assign(reinterpret_cast<const char*>(exif), exif_bytes);
    }
    png_textp texts = nullptr;
    const int count = png_get_text(png_, info_, &texts, nullptr);
    for (const png_text& text : std::span(texts, count)) {
      const std::string_view key = text.key;
      if (key == "XML:com.adobe.xmp") found.xmp = text.text;
      if (key == "Raw profile type exif" && exif == nullptr) {
        found.exif = exif_from_raw_profile(text.text);
      }
    }
    return found;
  }

  EncodedImage file_;
  std::string_view unread_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf on_failure_{};
  std::array<char, 256> reason_{};
  bool reached_end_ = false;
};

}  // namespace

StoredImage decode_png(const EncodedImage& file) { return PngDecoder(file).decode(); }

}  // namespace tenscope::detail
