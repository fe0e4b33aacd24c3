// From an ONNX file to a plan, for graphs a factor of ten apart. No weight is read.
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "onnx_writer.hpp"
#include "tenscope/model.hpp"

namespace tenscope {
namespace {

constexpr int64_t kWidth = 16;
constexpr int64_t kBlockNodes = 25;

// An encoder block as older exporters write one: with shape arithmetic, and with attention, layer
// norm and GELU spelled out.
std::string add_block(OnnxWriter& g, const std::string& x, int64_t index) {
  using Integers = OnnxWriter::Integers;
  const auto node = [&](const std::string& op, OnnxWriter::Names inputs,
                        std::vector<OnnxWriter::Attribute> attributes = {}) {
    const std::string name = "/blocks/blocks." + std::to_string(index) + '/' + op;
    return g.add({op, std::move(inputs), {}, std::move(attributes), name});
  };
  const auto average = [&](const std::string& of) {
    return node("ReduceMean", {of}, {{"axes", Integers{-1}}});
  };
  const auto vector = [&] { return g.weight(Tensor::random({kWidth})); };

  const std::string deviation = node("Sub", {x, average(x)});
  const std::string variance = average(node("Pow", {deviation, g.number(2)}));
  const std::string spread = node("Sqrt", {node("Add", {variance, g.number(1e-5F)})});
  const std::string normal = node("Mul", {node("Div", {deviation, spread}), vector()});

  const std::string keys = node("Transpose", {normal}, {{"perm", Integers{0, 2, 1}}});
  const std::string scores = node("Div", {node("MatMul", {normal, keys}), g.number(4)});
  const std::string mixed = node("MatMul", {node("Softmax", {scores}), normal});

  const std::string batch = node("Gather", {node("Shape", {mixed}), g.integers({0})});
  const std::string shape = node("Concat", {batch, g.integers({-1, kWidth})}, {{"axis", 0}});
  const std::string product =
      node("MatMul", {node("Reshape", {mixed, shape}), g.weight(Tensor::random({kWidth, kWidth}))});
  const std::string hidden = node("Add", {product, vector()});

  const std::string erf = node("Erf", {node("Div", {hidden, g.number(1.4142135F)})});
  const std::string gated = node("Mul", {hidden, node("Add", {erf, g.number(1)})});
  return node("Add", {x, node("Mul", {gated, g.number(0.5F)})});
}

std::string add_encoder(OnnxWriter& g, std::string x, int64_t nodes) {
  for (int64_t index = 0; index < nodes / kBlockNodes; ++index) x = add_block(g, x, index);
  return x;
}

// Every result is alive until the last node, which is the hardest case for the memory planner.
std::string add_branches(OnnxWriter& g, const std::string& x, int64_t nodes) {
  OnnxWriter::Names branches(nodes - 1);
  for (std::string& branch : branches) branch = g("Relu", {x});
  return g("Concat", branches, {{"axis", 1}});
}

template <auto kAddNodes>
void import_and_plan(benchmark::State& state) {
  OnnxWriter g(13);
  g.output(kAddNodes(g, g.input("x", {-1, 8, kWidth}), state.range()));
  std::string path = std::filesystem::temp_directory_path() / "tenscope-XXXXXX.onnx";
  const int descriptor = mkstemps(path.data(), 5);
  if (descriptor < 0) return state.SkipWithError("no temporary file can be made");
  close(descriptor);
  std::ofstream(path, std::ios::binary) << g.bytes();

  for ([[maybe_unused]] auto _ : state) {
#ifdef __GLIBC__
    // A real import gets fresh pages. Left alone, malloc would keep a small graph's for the next
    // turn.
    state.PauseTiming();
    malloc_trim(0);
    state.ResumeTiming();
#endif
    benchmark::DoNotOptimize(load_model(path).output_shape({1, 8, kWidth}));
  }
  std::filesystem::remove(path);
  state.counters["per_node"] = {
      static_cast<double>(state.range()),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void node_counts(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1'000)->Arg(10'000)->Unit(benchmark::kMillisecond)->UseRealTime();
}

BENCHMARK(import_and_plan<add_encoder>)->Name("onnx_import/encoder")->Apply(node_counts);
BENCHMARK(import_and_plan<add_branches>)->Name("onnx_import/branches")->Apply(node_counts);

}  // namespace
}  // namespace tenscope
