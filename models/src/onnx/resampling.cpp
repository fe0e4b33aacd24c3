#include "onnx/resampling.hpp"

#include "onnx/tensor_math.hpp"
#include "tenscope/detail/ops/sampling.hpp"

namespace tenscope::detail::onnx {

Tensor resampled(Tensor x, std::string_view purpose, const std::map<int, Taps>& by_axis) {
  for (auto next = by_axis.rbegin(); next != by_axis.rend(); ++next) {
    // Two neighbouring axes at once.
    const int last = next->first;
    const Taps& columns = next->second;
    const bool is_pair = by_axis.contains(last - 1);
    const int first = is_pair ? last - 1 : last;
    Shape shape = x.shape();
    const bool is_image = first >= 2 && x.rank() <= 4;
    const int64_t height = is_pair ? shape[first] : 1;
    const int64_t outer = sub_shape(shape, 0, first).elements();
    const int64_t inner = sub_shape(shape, last + 1, x.rank()).elements();
    const Tensor images =
        is_image ? x.reshape({shape[0], shape[1], x.rank() == 4 ? shape[2] : 1, shape[-1]})
                 : x.reshape({outer, height, shape[last], inner}).permute({0, 3, 1, 2});
    const auto unchanged = [&](int64_t size) {
      return Taps{counting(size).reshape({size, 1}),
                  columns.weights.defined() ? filled_constant({size, 1}, 1) : Tensor()};
    };
    const bool only_down = is_image && last + 1 < x.rank();
    const Taps down = is_pair ? (++next)->second : only_down ? columns : unchanged(images.size(2));
    const Taps across = only_down ? unchanged(images.size(3)) : columns;
    shape[last] = columns.indices.size(0);
    if (is_pair) shape[first] = down.indices.size(0);
    const Tensor result = apply(std::make_shared<ResampleOp>(purpose),
                                {images, down.indices.to(DType::i32), across.indices.to(DType::i32),
                                 down.weights, across.weights});
    x = (is_image ? result : result.permute({0, 2, 3, 1})).reshape(shape);
  }
  return x;
}

}  // namespace tenscope::detail::onnx
