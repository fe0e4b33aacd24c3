// Adds FLOP/s, images/s, ms/image and peak_bytes to benchmarks of your own. It takes Google
// Benchmark's flags.
#include <tenscope/benchmark.hpp>
#include <tenscope/tenscope.hpp>

namespace {

using tenscope::Tensor;

void resnet18(benchmark::State& state) {
  tenscope::run_benchmark(state, tenscope::load_model("resnet18"),
                          Tensor::random({state.range(), 3, 224, 224}));
}
BENCHMARK(resnet18)->ArgName("batch")->Arg(1)->Arg(4)->UseManualTime();

// Any function that calls ops or models will do. Its FLOPs are counted from the ops that it calls.
void matrix_product(benchmark::State& state) {
  const Tensor a = Tensor::random({state.range(), state.range()});
  tenscope::run_benchmark(state, [&] { benchmark::DoNotOptimize(tenscope::matmul(a, a)); });
}
BENCHMARK(matrix_product)->Arg(256)->UseManualTime();

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  tenscope::add_machine_context();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
