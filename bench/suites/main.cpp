#include "turns.hpp"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  tenscope::add_machine_context();
  tenscope::suites::add_gemm_benchmarks();
  tenscope::suites::add_op_benchmarks();
  tenscope::suites::add_model_benchmarks();
  const size_t matched = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return matched > 0 ? 0 : 2;
}
