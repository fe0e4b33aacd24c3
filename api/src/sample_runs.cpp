#include "sample_runs.hpp"

#include "tenscope/detail/devices.hpp"

namespace tenscope::detail {

std::unique_ptr<Executor> Subject::executor(GraphPass pass) const {
  const auto first_stage =
      [staging = ModelAccess::network(model).staging()](const Executor::Types& types) {
        return Stage{staging(types).forward};
      };
  return std::make_unique<Executor>(Staging(first_stage), make_backend({.threads = threads}), false,
                                    std::move(pass));
}

void for_each_batch(const Dataset& data, int64_t batch, const std::atomic<bool>* stop,
                    const std::function<void(Inputs, int64_t, int64_t)>& use) {
  const RecorderBinding unrecorded(nullptr);
  data.for_each_batch(batch, [&](Inputs inputs, int64_t first, int64_t count) {
    if (stop != nullptr && *stop) throw Stopped{};
    use(inputs, first, count);
  });
}

std::vector<Tensor> room_for_outputs(Executor& executor, const Executor::Types& inputs) {
  const RecorderBinding unrecorded(nullptr);
  std::vector<Tensor> outputs;
  for (const TensorType& type : executor.output_types(inputs)) {
    outputs.push_back(Tensor::empty(type.shape, type.dtype));
  }
  return outputs;
}

}  // namespace tenscope::detail
