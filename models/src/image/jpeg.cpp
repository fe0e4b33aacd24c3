#include <fmt/format.h>

// Each of these needs the one before it.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "image/codecs.hpp"

namespace tenscope::detail {
namespace {

using namespace std::string_view_literals;

constexpr int kMetadataMarker = JPEG_APP0 + 1;
constexpr int kInkChannels = 4;
/// Encoders write about ten. Each takes a pass over the picture, however few bytes it has.
constexpr int kMaxScans = 500;

/// Ink values are inverted, as Photoshop writes them: 255 is no ink. Like Pillow, we assume so
/// even without Adobe's marker.
void inks_to_rgb(std::span<const uint8_t> inks, uint8_t* rgb) {
  for (size_t i = 0; i < inks.size(); i += kInkChannels) {
    for (size_t c = 0; c < RgbImage::kChannels; ++c) {
      *rgb++ = static_cast<uint8_t>((inks[i + c] * inks[i + 3] + 127) / 255);
    }
  }
}

class JpegDecoder {
 public:
  explicit JpegDecoder(const EncodedImage& file) : file_(file) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  StoredImage decode() {
    read_header();
    check_image_size(file_, info_.image_height, info_.image_width);
    return {.pixels = read_pixels(), .metadata = metadata()};
  }

 private:
  static JpegDecoder& owner(j_common_ptr info) {
    return *static_cast<JpegDecoder*>(info->client_data);
  }

  [[noreturn]] static void on_error(j_common_ptr info) { std::longjmp(owner(info).on_failure_, 1); }

  /// After most warnings libjpeg goes on and makes up the pixels it lacks, so those are errors.
  static void on_message(j_common_ptr info, int level) {
    if (level >= 0) return;
    switch (info->err->msg_code) {
      case JWRN_EXTRANEOUS_DATA:
      case JWRN_JFIF_MAJOR:
      case JWRN_ADOBE_XFORM:
      case JWRN_NOT_SEQUENTIAL:
        return;
      case JWRN_JPEG_EOF:
        owner(info).reached_end_ = true;
        if (owner(info).needs_end_marker_) on_error(info);
        return;
      default:
        on_error(info);
    }
  }

  static void on_progress(j_common_ptr info) {
    if (owner(info).has_too_many_scans()) on_error(info);
  }

  bool has_too_many_scans() const { return info_.input_scan_number > kMaxScans; }

  template <class Calls>
  void run(const Calls& calls) {
    if (completes(on_failure_, calls)) return;
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (reached_end_) file_.reject("is a truncated JPEG image");
    if (has_too_many_scans()) {
      file_.reject(fmt::format("is a JPEG image with more than {} scans", kMaxScans));
    }
    char reason[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), reason);
    file_.reject(fmt::format("is a damaged or unsupported JPEG image ({})", reason));
  }

  void read_header() {
    run([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, reinterpret_cast<const uint8_t*>(file_.bytes.data()),
                   file_.bytes.size());
      jpeg_save_markers(&info_, kMetadataMarker, 0xffff);
      jpeg_read_header(&info_, TRUE);
      // A single Huffman scan warns by itself when it runs out of data.
      needs_end_marker_ = jpeg_has_multiple_scans(&info_) || info_.arith_code;
    });
  }

  RgbImage read_pixels() {
    const bool is_ink = info_.num_components == kInkChannels;
    info_.out_color_space = is_ink ? JCS_CMYK : JCS_RGB;
    run([&] { jpeg_start_decompress(&info_); });
    RgbImage image = RgbImage::black(info_.output_height, info_.output_width);
    std::vector<uint8_t> inks(is_ink ? image.width * kInkChannels : 0);
    for (int64_t y = 0; y < image.height; ++y) {
      JSAMPROW row = is_ink ? inks.data() : image.pixel(y, 0);
      run([&] { jpeg_read_scanlines(&info_, &row, 1); });
      if (is_ink) inks_to_rgb(inks, image.pixel(y, 0));
    }
    return image;
  }

  ImageMetadata metadata() const {
    ImageMetadata found;
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifPrefix) && found.exif.empty()) found.exif = data;
      if (data.starts_with("http://ns.adobe.com/xap/1.0/\0"sv)) found.xmp = data;
    }
    return found;
  }

  EncodedImage file_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf on_failure_{};
  bool needs_end_marker_ = true;
  bool reached_end_ = false;
};

}  // namespace

StoredImage decode_jpeg(const EncodedImage& file) { return JpegDecoder(file).decode(); }

}  // namespace tenscope::detail
