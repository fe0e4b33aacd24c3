// tenscope inside a shared library, which is loaded while its host runs.
#include <tenscope/tenscope.hpp>

/// The FLOPs that a session sees in a 2x3 by 3x4 product, or -1 if something else is wrong.
extern "C" [[gnu::visibility("default")]] int64_t profiled_flops() {
  using tenscope::Tensor;
  const tenscope::Profiler profiler;
  const tenscope::Profiler::Binding binding(profiler);
  try {
    TENSCOPE_SCOPE("plugin");
    tenscope::matmul(Tensor::zeros({2, 3}), Tensor::zeros({3, 4}));
    tenscope::load_model("no such model");
  } catch (const tenscope::InvalidInput&) {
    if (profiler.timing("plugin").calls == 1) return profiler.report().results.at(0).flops;
  }
  return -1;
}
