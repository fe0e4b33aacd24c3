// One thread's matrix products at the models' shapes: tuned, OpenBLAS, Eigen and the FMA peak.
#include <dlfcn.h>
#include <fmt/format.h>

#include "cpu/blas/openblas.hpp"
#include "cpu/simd/simd_kernels.hpp"
#include "shapes.hpp"
#include "tenscope/tenscope.hpp"
#include "turns.hpp"

namespace tenscope::suites {
namespace {

using detail::by_the_clock;
using detail::cpu::OpenBlas;
using detail::cpu::SimdKernels;

struct GemmShape {
  int64_t rows, columns, depth;
  /// The products of a run, each with weights of its own.
  int64_t layers = 1;
  auto operator<=>(const GemmShape&) const = default;
};

using EigenGemm = void(int64_t, int64_t, int64_t, const float*, const float*, float*);

#if defined(__x86_64__)
constexpr std::string_view kEigen = "Eigen with AVX2 and FMA";
bool eigen_runs_here() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
#else
constexpr std::string_view kEigen = "Eigen with the baseline ISA";
bool eigen_runs_here() { return true; }
#endif

EigenGemm* load_eigen() {
  void* module = ::dlopen(TENSCOPE_EIGEN_MODULE, RTLD_NOW | RTLD_LOCAL);
  void* symbol = module != nullptr ? ::dlsym(module, "eigen_gemm") : nullptr;
  if (symbol == nullptr) throw Unavailable(::dlerror());
  return reinterpret_cast<EigenGemm*>(symbol);
}

void require_agreement(const Contestant& rival, const Tensor& got, const Tensor& want) {
  std::ranges::fill(got.data(), 0.0F);
  rival.run();
  const Tensor difference = got - want;
  if (!(sum(difference * difference).data()[0] <= 1e-8F * sum(want * want).data()[0])) {
    throw Unavailable(rival.name + " and the tuned kernels give different products");
  }
}

Model tuned_model(const SimdKernels& target, const GemmShape& shape, const Tensor& weights) {
  std::vector<Linear> layers;
  layers.reserve(shape.layers);
  for (int64_t i = 0; i < shape.layers; ++i) {
    layers.emplace_back(Weights::from_tensors({{"weight", weights.select(0, i)}}), shape.depth,
                        shape.columns, false);
  }
  const auto forward = [layers](const Tensor& x) {
    std::vector<Tensor> results;
    std::ranges::transform(layers, std::back_inserter(results),
                           [&](const Linear& layer) { return layer(x); });
    return results.size() == 1 ? results.front() : concat(results, 0);
  };
  return {"gemm", forward, {.kernels = fmt::format("tuned:{}", target.name), .threads = 1}};
}

void gemm(benchmark::State& state, const SimdKernels& target, const GemmShape& shape) {
  const Tensor input = Tensor::random({shape.rows, shape.depth}, 1);
  const Tensor weight = Tensor::random({shape.layers, shape.columns, shape.depth}, 2);
  const Tensor output = Tensor::empty({shape.layers * shape.rows, shape.columns});
  const float* a = input.data().data();
  const Model tuned = tuned_model(target, shape, weight);
  const auto for_each_layer = [&](const float* weights, const auto& multiply) {
    for (int64_t i = 0; i < shape.layers; ++i) {
      multiply(weights + i * shape.columns * shape.depth,
               output.data().data() + i * shape.rows * shape.columns);
    }
  };

  const OpenBlas& blas = OpenBlas::get();
  const OpenBlas::SingleThreaded one_thread(blas);
  std::vector<Contestant> contestants = {
      {"tuned", detail::timed_model(tuned, input)},
      {"peak", at_peak(target, 2 * shape.layers * shape.rows * shape.columns * shape.depth)},
      {"openblas", by_the_clock([&] {
         for_each_layer(weight.data().data(), [&](const float* b, float* out) {
           blas.multiply({shape.rows,
                          shape.columns,
                          shape.depth,
                          {a, shape.depth},
                          {b, shape.depth, true},
                          out,
                          shape.columns});
         });
       })}};
  if (eigen_runs_here()) {
    // Weights of its own, which no other contestant has just brought into the cache.
    contestants.push_back(
        {"eigen", by_the_clock([&, multiply = load_eigen(), own = weight.to_vector()] {
           for_each_layer(own.data(), [&](const float* b, float* out) {
             multiply(shape.rows, shape.columns, shape.depth, a, b, out);
           });
         })});
  }
  const Tensor want = tuned.run(input);
  for (const Contestant& rival : std::span(contestants).subspan(2)) {
    require_agreement(rival, output, want);
  }

  // An Intel core is slow for a while after it changes to wider vectors, and keeps their lower
  // clock for a while after them. No contestant is to pay for the one before.
  for (Contestant& contestant : contestants) {
    if (contestant.name != "peak") contestant.settling_seconds = 0.002;
  }

  const std::vector<Turns> turns = take_turns(state, contestants);
  state.counters.erase("peak/tuned");
  for (size_t i = 0; i < turns.size(); ++i) {
    if (i == 1) continue;
    state.counters[contestants[i].name + "_%peak"] = 100 * median_ratio(turns[1], turns[i]);
  }
  state.SetLabel(fmt::format("{}, {}", blas.description(),
                             eigen_runs_here() ? kEigen : "no Eigen: it is built for AVX2"));
}

std::set<GemmShape> resnet_products() {
  std::set<GemmShape> shapes = {{1, 1000, 512}, {1, 1000, 2048}};
  for (const ConvShape& conv : resnet_convolutions()) {
    const int64_t side = conv.size / conv.stride;
    shapes.insert({side * side, conv.out, conv.in * conv.kernel * conv.kernel});
  }
  return shapes;
}

std::set<GemmShape> vit_products(int64_t features) {
  std::set<GemmShape> shapes = {{kTokens - 1, features, int64_t{3} * 16 * 16}, {1, 1000, features}};
  for (const int64_t rows : {kTokens, 8 * kTokens}) {
    shapes.insert({{rows, 3 * features, features},
                   {rows, features, features},
                   {rows, 4 * features, features},
                   {rows, features, 4 * features}});
  }
  return shapes;
}

// A single product, run again and again, keeps some of its weights in L2. In a model, the other
// layers push them out to L3 or to main memory, and so do these, which have `bytes` in all.
std::set<GemmShape> classifiers(int64_t bytes) {
  std::set<GemmShape> shapes;
  for (const int64_t depth : {512, 768, 1024, 2048}) {
    const int64_t layer_bytes = 1000 * depth * int64_t{sizeof(float)};
    shapes.insert({1, 1000, depth, (bytes + layer_bytes - 1) / layer_bytes});
  }
  return shapes;
}

void add_products(const SimdKernels& target, std::string_view family,
                  const std::set<GemmShape>& shapes) {
  for (const GemmShape& shape : shapes) {
    add(fmt::format("gemm/{}/{}/{}x{}x{}", target.name, family, shape.rows, shape.columns,
                    shape.depth),
        [&target, shape](benchmark::State& state) { gemm(state, target, shape); });
  }
}

}  // namespace

void add_gemm_benchmarks() {
  const auto targets = detail::cpu::supported_simd_kernels();
  for (const SimdKernels* target : targets) {
    if (target != targets.front() && target->name != "avx2") continue;
    add_products(*target, "resnet", resnet_products());
    for (const VitShape& vit : kVits) add_products(*target, vit.name, vit_products(vit.features));
    add_products(*target, "beyond_l2", classifiers(6 * target->tuning.l2_bytes));
    add_products(*target, "beyond_l3", classifiers(3 * target->tuning.last_cache_bytes));
  }
}

}  // namespace tenscope::suites
