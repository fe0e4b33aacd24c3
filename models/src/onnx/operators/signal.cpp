// Fourier transforms, as products with a table of their factors, and the windows that go with them.
#include <cmath>
#include <numbers>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

DType output_type(const NodeCall& call) { return held_type(call.integer("output_datatype", 1)); }

Tensor cosine_window(const NodeCall& call, std::array<double, 3> terms) {
  const int64_t size = checked_size("the size", call.known_integer(0), 0);
  const auto period = static_cast<double>(call.flag("periodic", true) ? size : size - 1);
  const Tensor window = real_table({size}, [=](int64_t i) {
    const double angle = kTurn * static_cast<double>(i) / period;
    return terms[0] - terms[1] * std::cos(angle) + terms[2] * std::cos(2 * angle);
  });
  return window.to(output_type(call));
}

Results hann(const NodeCall& call) { return cosine_window(call, {0.5, 0.5, 0}); }
Results hamming(const NodeCall& call) {
  if (call.opset() < 29) return cosine_window(call, {25.0 / 46, 21.0 / 46, 0});
  return cosine_window(call, {call.real("alpha", 0.54F), call.real("beta", 0.46F), 0});
}
Results blackman(const NodeCall& call) { return cosine_window(call, {0.42, 0.5, 0.08}); }

Results mel_weights(const NodeCall& call) {
  const int64_t bands = checked_size("num_mel_bins", call.known_integer(0), 1);
  const int64_t length = checked_size("dft_length", call.known_integer(1), 1);
  const auto rate = static_cast<double>(checked_size("sample_rate", call.known_integer(2), 1));
  const auto mel = [&](size_t index) {
    return 2595 * std::log10(1 + call.known_real(index) / 700.0);
  };
  const double low = mel(3);
  const double step = (mel(4) - low) / static_cast<double>(bands + 2);
  const auto edge = [=](int64_t i) {
    const double hertz = 700 * (std::pow(10, (low + static_cast<double>(i) * step) / 2595) - 1);
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  const Tensor weights = real_table({length / 2 + 1, bands}, [=](int64_t i) {
    const int64_t row = i / bands;
    const auto bin = static_cast<double>(row);
    const double centre = edge(i % bands + 1);
    const double foot = edge(i % bands + (bin < centre ? 0 : 2));
    return bin == centre ? 1 : centre == foot ? 0 : std::max((bin - foot) / (centre - foot), 0.0);
  });
  return weights.to(output_type(call));
}

struct Transform {
  int64_t length;
  bool inverse;
  /// Whether the spectrum holds only its first half, which is all that a real signal needs.
  bool onesided;
};

// From [..., samples, 1 or 2] to [..., results, 2], or 1 for a real signal.
Tensor transformed(const Tensor& x, const Transform& how) {
  constexpr int64_t kLongest = 1 << 14;
  if (x.size(-1) != 1 && x.size(-1) != 2)
    refuse("x is {}, and neither real nor complex", to_string(x.shape()));
  if (checked_size("the length", how.length, 1) > kLongest) {
    refuse("a transform of more than {} points is not supported", kLongest);
  }
  const int64_t half = how.length / 2 + 1;
  const bool to_real = how.onesided && how.inverse;
  const int64_t samples = std::min(x.size(-2), to_real ? half : how.length);
  const Shape table{how.onesided && !how.inverse ? half : how.length, to_real ? 1 : 2, samples,
                    x.size(-1)};
  const Tensor factors = real_table(table, [=](int64_t i) {
    const int64_t part_in = i % table[3];
    const int64_t sample = i / table[3] % samples;
    const int64_t part_out = i / table[3] / samples % table[1];
    const int64_t result = i / table[3] / samples / table[1];
    const auto length = static_cast<double>(how.length);
    const double angle =
        (how.inverse ? kTurn : -kTurn) * static_cast<double>(sample * result % how.length) / length;
    const double factor = part_in == part_out ? std::cos(angle)
                          : part_in == 0      ? std::sin(angle)
                                              : -std::sin(angle);
    const bool has_mirror = to_real && 2 * sample % how.length != 0;
    return factor * (has_mirror ? 2 : 1) / (how.inverse ? length : 1);
  });
  Shape shape = x.shape();
  shape[-2] = table[0];
  shape[-1] = table[1];
  return linear(x.slice(-2, 0, samples).flatten(-2), factors.reshape({table[0] * table[1], -1}))
      .reshape(shape);
}

Results fourier(const NodeCall& call) {
  const Tensor& x = call[0];
  const int64_t given =
      call.has(2) ? call.known_integer(2) : call.integer("axis", call.opset() >= 20 ? -2 : 1);
  const int axis = distinct_axes({given}, x.rank())[0];
  if (axis == x.rank() - 1) refuse("the last axis holds the parts of a number");
  Transform how{x.size(axis), call.flag("inverse"), call.flag("onesided")};
  if (how.inverse && how.onesided) how.length = 2 * (how.length - 1);
  if (call.has(1)) how.length = call.known_integer(1);
  return transformed(x.transpose(axis, -2), how).transpose(axis, -2);
}

Results short_time_fourier(const NodeCall& call) {
  enum : uint8_t { kSignal, kStep, kWindow, kLength };
  const Tensor signal = call[kSignal].rank() == 2 ? unsqueezed(call[kSignal], 2) : call[kSignal];
  require_count("the shape of the signal", signal.rank(), 3);
  const int64_t step = checked_size("frame_step", call.known_integer(kStep), 1);
  const int64_t length = checked_size(
      "frame_length", call.has(kLength) ? call.known_integer(kLength) : call[kWindow].size(0), 1);
  const int64_t count =
      checked_size("the samples beyond a frame", signal.size(1) - length, 0) / step + 1;
  Tensor frames = gather(signal, along_axis(counting(count, step), 0, 2) + counting(length), 1);
  if (call.has(kWindow)) frames = frames * call[kWindow].reshape({length, 1});
  return transformed(frames, {length, false, call.flag("onesided", true)});
}

using enum Operator::Takes;

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", blackman, 11, integers, 1, "output_datatype periodic"},
    {"DFT", spelled<fourier>, 11, floats, 3, "axis inverse onesided"},
    {"HammingWindow", hamming, 11, integers, 1, "alpha beta output_datatype periodic"},
    {"HannWindow", hann, 11, integers, 1, "output_datatype periodic"},
    {"MelWeightMatrix", mel_weights, 11, integers, 5, "output_datatype"},
    {"STFT", spelled<short_time_fourier>, 11, floats, 4, "onesided"},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace tenscope::detail::onnx
