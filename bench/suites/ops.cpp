// Single layers on one thread, each as a planned model with the tuned and the blas kernels in
// turns; casts, the cost of outputs, and the allocator.
#include <fmt/format.h>

#include <cstdlib>

#include "shapes.hpp"
#include "tenscope/detail/allocator.hpp"
#include "tenscope/tenscope.hpp"
#include "turns.hpp"

namespace tenscope::suites {
namespace {

using Forward = std::function<Tensor(const Tensor&)>;

/// With `flops`, the FMA peak takes turns too.
void add_layer(const std::string& name, const Shape& shape, const Forward& forward,
               int64_t flops = 0) {
  add(name, [=](benchmark::State& state) {
    const Tensor input = Tensor::random(shape);
    const auto with = [&](const std::string& kernels) {
      const Model model(name, forward, {.kernels = kernels, .threads = 1});
      return Contestant{kernels, detail::timed_model(model, input)};
    };
    std::vector<Contestant> contestants = {with("tuned"), with("blas")};
    if (flops > 0) {
      contestants.push_back(
          {"peak", at_peak(*detail::cpu::supported_simd_kernels().front(), flops)});
    }
    take_turns(state, contestants);
  });
}

/// A layer with its channels last on both sides, as they are between a model's layers.
void add_image_layer(const std::string& name, int64_t size, int64_t channels,
                     const Forward& forward) {
  add_layer(name, {1, size, size, channels}, [=](const Tensor& x) {
    return forward(x.permute({0, 3, 1, 2})).permute({0, 2, 3, 1});
  });
}

void add_convolution(const ConvShape& shape) {
  const Conv2d conv(Weights::random(),
                    {shape.in, shape.out, shape.kernel, shape.stride, shape.kernel / 2});
  add_image_layer(fmt::format("conv/{0}x{0}/stride:{1}/size:{2}/in:{3}/out:{4}", shape.kernel,
                              shape.stride, shape.size, shape.in, shape.out),
                  shape.size, shape.in, [=](const Tensor& x) { return relu(conv(x)); });
}

void add_vit_layers(const VitShape& vit) {
  add_layer(
      fmt::format("attention/{}", vit.name), {1, kTokens, 3, vit.heads, vit.features / vit.heads},
      [](const Tensor& qkv) {
        const auto part = [&](int64_t index) { return qkv.select(2, index).transpose(1, 2); };
        return attention(part(0), part(1), part(2)).transpose(1, 2);
      },
      4 * kTokens * kTokens * vit.features);
  add_layer(fmt::format("norm/layer_norm/{}", vit.name), {1, kTokens, vit.features},
            LayerNorm(Weights::random(), vit.features));
  add_layer(fmt::format("norm/softmax/{}", vit.name), {vit.heads, kTokens, kTokens},
            [](const Tensor& x) { return softmax(x); });
}

/// Takes a block, writes to each of its pages as an op would, and frees it.
void allocate_and_touch(benchmark::State& state) {
  constexpr int kBlocks = 16;
  const int64_t bytes = state.range();
  const auto touch = [&](std::byte* block) {
    for (int64_t offset = 0; offset < bytes; offset += 4096) block[offset] = std::byte{1};
    benchmark::DoNotOptimize(block);
  };
  const auto allocator = std::make_shared<detail::Allocator>(detail::make_host_memory());
  const auto cached = [&] {
    touch(allocator->allocate(bytes, detail::MemoryUse::activations)->data());
  };
  const auto from_malloc = [&] {
    const std::unique_ptr<void, void (*)(void*)> block(std::malloc(bytes), std::free);
    if (!block) throw std::bad_alloc();
    touch(static_cast<std::byte*>(block.get()));
  };
  const auto per_block = [](const auto& once) {
    const detail::TimedRun all = detail::by_the_clock([&once] {
      for (int i = 0; i < kBlocks; ++i) once();
    });
    return [all] { return all() / kBlocks; };
  };
  take_turns(state, {{"cached", per_block(cached)}, {"malloc", per_block(from_malloc)}});
}

/// A conversion of 64 Ki elements, which stay in cache, against a plain copy of as many floats.
void add_cast(DType from, DType to) {
  add(fmt::format("cast/{}/{}", to_string(from), to_string(to)), [=](benchmark::State& state) {
    const auto converting = [](DType source, DType result) {
      const Model model("cast", [=](const Tensor& x) { return x.to(result); }, {.threads = 1});
      const Tensor input = (Tensor::random({1 << 16}) * 50.0F).to(source);
      const Tensor output = Tensor::empty(input.shape(), result);
      return detail::by_the_clock([=] { model.run(input, output); });
    };
    take_turns(state,
               {{"copy", converting(DType::f32, DType::f32)}, {"cast", converting(from, to)}});
  });
}

/// A run of a model with 1,000 outputs of one element, against one with 10,000.
void run_many_outputs(benchmark::State& state) {
  const auto with = [](int64_t count) {
    NamedTensors outputs;
    std::vector<std::string> names;
    for (int64_t i = 0; i < count; ++i)
      outputs[names.emplace_back(fmt::format("y{:05}", i))] = Tensor::empty({1});
    const auto forward = [count](std::span<const Tensor> in) {
      std::vector<Tensor> results(count);
      for (Tensor& result : results) result = relu(in[0]);
      return results;
    };
    const Model model("wide", {{"x", DType::f32, {1}}}, names, forward, {.threads = 1});
    const NamedTensors inputs = {{"x", Tensor::random({1})}};
    return Contestant{std::to_string(count),
                      detail::by_the_clock([=] { model.run_named(inputs, outputs); })};
  };
  take_turns(state, {with(1'000), with(10'000)});
}

}  // namespace

void add_op_benchmarks() {
  for (const ConvShape& shape : resnet_convolutions()) add_convolution(shape);
  for (const VitShape& vit : kVits) add_vit_layers(vit);
  add_image_layer("norm/batch_norm/resnet", 56, 256, BatchNorm2d(Weights::random(), 256));
  for (const DType dtype : {DType::f16, DType::bf16, DType::i32, DType::i64, DType::u8}) {
    add_cast(DType::f32, dtype);
    add_cast(dtype, DType::f32);
  }
  add("many_outputs", run_many_outputs);
  add("allocator", allocate_and_touch)
      ->ArgName("bytes")
      ->RangeMultiplier(16)
      ->Range(1 << 10, 1 << 26)
      ->Iterations(50)
      ->Unit(benchmark::kNanosecond);
}

}  // namespace tenscope::suites
