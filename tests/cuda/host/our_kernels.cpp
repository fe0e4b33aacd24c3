// Our own kernels on the stand-in: running their PTX, and counting what they move.
#include <fmt/format.h>

#include <typeindex>

#include "cuda/elements/launch.hpp"
#include "stand_in.hpp"

namespace tenscope::testing {
namespace {

using namespace detail::cuda;

const ptx::Kernel& entry_for(const std::type_info& parameter) {
  static auto& known = *new std::map<std::pair<int, std::type_index>, const ptx::Kernel*>;
  const int architecture = StandIn::get().architecture;
  const ptx::Kernel*& entry = known[{architecture, parameter}];
  for (const ptx::Kernel& kernel : our_ptx(architecture)) {
    if (entry == nullptr && kernel.takes(parameter)) entry = &kernel;
  }
  if (entry == nullptr) throw ptx::Fault(fmt::format("no entry takes {}", parameter.name()));
  return *entry;
}

template <class Operand>
int64_t bytes_of(const Operand& operand, int64_t elements) {
  return elements * size_in_bytes(operand.dtype);
}

// An axis along which the tensor repeats adds nothing.
int64_t distinct_elements(const Walk& walk, int tensor) {
  int64_t elements = walk.repeats(tensor) ? 1 : walk.lanes;
  for (const Walk::Axis& axis : std::span(walk.axes, walk.rank)) {
    if (axis.strides.of[tensor] != 0) elements *= axis.size.value();
  }
  return elements;
}

// The pixels of the images that `rows` patches are taken from.
int64_t source_pixels(const Window& window, int64_t rows) {
  return rows * window.down.image * window.across.image /
         (window.down.output.value() * window.across.output.value());
}

int64_t bytes_of(const Map& map) {
  return bytes_of(map.out, distinct_elements(map.walk, 0)) +
         bytes_of(map.a, distinct_elements(map.walk, 1)) +
         (map.takes_b ? bytes_of(map.b, distinct_elements(map.walk, 2)) : 0);
}

int64_t bytes_of(const PackHeads& pack) {
  return bytes_of(pack.parts[0].in, pack.items() * pack.lanes) +
         bytes_of(pack.parts[0].out, pack.items() * pack.lanes);
}

int64_t bytes_of(const Softmax& softmax) {
  const int64_t elements = softmax.teams.rows * softmax.stride;
  return bytes_of(softmax.in, elements) + bytes_of(softmax.out, elements);
}

int64_t bytes_of(const detail::cuda::LayerNorm& norm) {
  const int64_t elements = norm.teams.rows * norm.length;
  return bytes_of(norm.in, elements) + bytes_of(norm.out, elements) + 8 * norm.length;
}

int64_t bytes_of(const Reduce& reduce) {
  const int64_t results = reduce.kept.items * reduce.kept.lanes;
  return bytes_of(reduce.in, results * reduce.reduced.items) + bytes_of(reduce.out, results);
}

int64_t bytes_of(const Pool& pool) {
  const int64_t channels = pool.packs.value() * pool.lanes;
  return bytes_of(pool.in, source_pixels(pool.window, pool.pixels) * channels) +
         bytes_of(pool.out, pool.pixels * channels);
}

int64_t bytes_of(const CopyPatches& copy) {
  const int64_t channels = copy.packs.value() * copy.lanes;
  return bytes_of(copy.in, source_pixels(copy.window, copy.rows.count) * channels) +
         bytes_of(copy.out, copy.items() * copy.lanes);
}

int64_t bytes_of(const GatherPatches& gather) {
  return bytes_of(gather.in, source_pixels(gather.window, gather.rows.count) * gather.channels) +
         bytes_of(gather.out, gather.items() * gather.lanes);
}

int64_t bytes_of(const FusedAttention& a) {
  const int64_t per_head = int64_t{a.q.tokens + a.k.tokens} * (a.q.depth + a.v.depth);
  return bytes_of(a.out, a.batches * a.heads.value() * per_head);
}

}  // namespace

const std::vector<ptx::Kernel>& our_ptx(int architecture) {
  static auto& files = *new std::map<int, std::vector<ptx::Kernel>>;
  std::vector<ptx::Kernel>& kernels = files[architecture];
  if (kernels.empty()) {
    kernels = ptx::parse_file(fmt::format("{}/kernels_{}.ptx", TENSCOPE_PTX_FOLDER, architecture));
  }
  return kernels;
}

void run_as_ptx(const ElementKernel& kernel, std::vector<ptx::Buffer> buffers) {
  StandIn& gpu = StandIn::get();
  launch_compiled(kernel, [&]<class Kernel, class Form>(Compiled<Kernel, Form> compiled,
                                                        int64_t blocks, int threads) {
    // The general form's threads take turns if its grid is too small, as one of a few blocks is.
    if (std::is_same_v<Form, General>) blocks = std::min<int64_t>(blocks, 3);
    const ptx::Kernel& entry = entry_for(typeid(compiled));
    gpu.entries.insert(entry.name);
    gpu.instructions = entry.run({.blocks = blocks,
                                  .threads_per_block = threads,
                                  .parameter = std::as_bytes(std::span(&compiled, 1)),
                                  .buffers = std::move(buffers)});
  });
}

int64_t moved_bytes(const ElementKernel& kernel) {
  const auto count = [](const auto& chosen) -> int64_t {
    if constexpr (requires { bytes_of(chosen); }) {
      return bytes_of(chosen);
    } else {
      throw std::logic_error("the bytes of this kernel are not counted");
    }
  };
  return std::visit(count, kernel);
}

int64_t moved_bytes(const Gemm& gemm) {
  const auto matrix = [&](const GemmMatrix& it) {
    return bytes_of(it, it.rows * it.columns * (it.batch_stride > 0 ? gemm.batches : 1));
  };
  return matrix(gemm.a) + matrix(gemm.b) + matrix(gemm.d) * (gemm.has_c() ? 2 : 1) +
         (gemm.has_bias() ? bytes_of(gemm.d, gemm.d.rows) : 0);
}

int64_t moved_bytes(const detail::cuda::Convolution& c) {
  const auto elements = [](const std::array<int64_t, 4>& s) { return s[0] * s[1] * s[2] * s[3]; };
  return bytes_of(c, elements(c.x) + elements(c.weight) + elements(c.y) * (c.has_residual ? 2 : 1) +
                         (c.has_bias ? c.y[1] : 0));
}

}  // namespace tenscope::testing
