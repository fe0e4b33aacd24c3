// Antialiased resizing that gives the same bytes as Pillow, which the models were trained with.
#pragma once

#include <tuple>

#include "image/resample_rows.hpp"
#include "tenscope/detail/backend.hpp"
#include "tenscope/image.hpp"

namespace tenscope::detail {

/// An axis is scaled to `scaled` pixels, of which `count` are kept, starting at `first`.
struct AxisWindow {
  int64_t scaled = 0;
  int64_t first = 0;
  int64_t count = 0;
  friend bool operator==(const AxisWindow&, const AxisWindow&) = default;
};

struct ResizeWindow {
  AxisWindow rows;
  AxisWindow columns;
};

int64_t bytes_per_pixel(Pixels::Format format);

/// Keeps its weights and buffers, so that a picture no larger than an earlier one allocates
/// nothing.
class Resizer {
 public:
  /// Computes only the pixels in the window, so the scaled picture may be of any size. The result
  /// has `kWidePixelBytes` for each, which start with the picture's own channels, and lasts until
  /// the next call. `picture.row_bytes` is set.
  std::span<const uint8_t> resize(const Pixels& picture, const ResizeWindow& window,
                                  Preprocessing::Filter filter, Queue& queue);

  struct Work {
    int64_t read_bytes = 0, multiply_adds = 0;
  };
  Work last_work() const { return work_; }

 private:
  struct Axis {
    void set(int64_t input_length, const AxisWindow& output, Preprocessing::Filter kind);

    AxisTaps taps;
    /// What they were made for.
    std::tuple<int64_t, AxisWindow, Preprocessing::Filter> key;
  };

  void across(ByteRows source, int64_t count, int64_t pixel_bytes, std::vector<uint8_t>& result,
              Queue& queue);
  void down(ByteRows source, int64_t bytes, std::vector<uint8_t>& result, Queue& queue);

  Axis rows_, columns_;
  Work work_;
  std::vector<uint8_t> padded_rows_, half_done_, done_;
};

}  // namespace tenscope::detail
