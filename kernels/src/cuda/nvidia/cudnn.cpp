#include "cuda/nvidia/cudnn.hpp"

#include <algorithm>
#include <optional>

#include "cuda/nvidia/cudnn_operations.hpp"

namespace tenscope::detail::cuda {
namespace {

// Each costs a trial on first use.
constexpr size_t kMostCudnnPlans = 4;
constexpr size_t kMostEngineConfigs = 64;

// The GPU that plans are for: a real one's handle, or a description.
struct PlanningGpu {
  void* handle = nullptr;
  std::optional<CudnnDescriptor> description;
};

// Sums stay in f32, operands keep their bits, and a run repeats exactly.
bool keeps_precision(const CudnnDescriptor& engine, const Convolution& convolution) {
  const bool is_strict = convolution.dtype == DType::f32 && !convolution.allows_tf32;
  const auto notes =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                  std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
           (is_strict && note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  });
}

// The others would be compiled at every load, for about a second each.
bool is_precompiled(const CudnnDescriptor& engine) {
  const auto notes =
      engine.read(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                  std::vector<cudnnBackendBehaviorNote_t>(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT));
  return std::ranges::count(notes, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}

std::vector<CudnnDescriptor> engine_configs(const CudnnDescriptor& graph, const PlanningGpu& gpu,
                                            cudnnBackendHeurMode_t mode) {
  CudnnDescriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (gpu.description) heuristic.set(kCudnnHeuristicDevice, *gpu.description);
  if (!heuristic.try_finalize()) return {};
  return heuristic.read_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                              kMostEngineConfigs);
}

LibraryPlans plans_for(const Convolution& convolution, int64_t most_workspace_bytes,
                       const PlanningGpu& gpu) {
  CudnnDescriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_of(convolution));
  if (!gpu.description) graph.set(kCudnnGraphHandle, CUDNN_TYPE_HANDLE, gpu.handle);
  if (!graph.try_finalize()) return {};
  LibraryPlans plans;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const CudnnDescriptor& config : engine_configs(graph, gpu, mode)) {
      const CudnnDescriptor engine =
          config.read_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      if (!keeps_precision(engine, convolution) || !is_precompiled(engine)) continue;
      CudnnDescriptor descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      descriptor.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
      if (gpu.description) {
        descriptor.set(kCudnnPlanDevice, *gpu.description);
      } else {
        descriptor.set(kCudnnPlanHandle, CUDNN_TYPE_HANDLE, gpu.handle);
      }
      if (!descriptor.try_finalize()) continue;
      auto plan = std::make_shared<CudnnPlan>(std::move(descriptor));
      if (plan->bytes <= most_workspace_bytes) plans.push_back(std::move(plan));
      if (plans.size() == kMostCudnnPlans) break;
    }
    if (!plans.empty()) break;
  }
  return plans;
}

}  // namespace

const Cudnn* Cudnn::find() {
  static const Cudnn* const functions = [] {
    Library library =
        Library::find_or_in(fmt::format("libcudnn.so.{}", CUDNN_MAJOR), TENSCOPE_CUDNN_LIBRARY_DIR);
    return library.loaded() ? new Cudnn{std::move(library)} : nullptr;
  }();
  return functions;
}

size_t cudnn_version() { return Cudnn::find() != nullptr ? Cudnn::get().version() : 0; }

LibraryPlans CudnnPlanner::plan(const Convolution& convolution, int64_t most_workspace_bytes) {
  if (Cudnn::find() == nullptr) return {};
  std::unique_lock lock(mutex_);
  if (const auto known = plans_.find(convolution); known != plans_.end()) return known->second;
  lock.unlock();
  LibraryPlans plans;
  if (gpu_description_.empty()) {
    plans = plans_for(convolution, most_workspace_bytes, {lend_handle(nullptr).get()});
  } else {
    CudnnDescriptor description(kCudnnDeviceDescriptor);
    description.set_all(kCudnnDeviceJson, CUDNN_TYPE_CHAR, gpu_description_).finalize();
    plans = plans_for(convolution, most_workspace_bytes, {.description = description});
  }
  lock.lock();
  return plans_.emplace(convolution, std::move(plans)).first->second;
}

std::shared_ptr<void> CudnnPlanner::lend_handle(cudaStream_t stream) {
  std::unique_lock lock(mutex_);
  cudnnHandle_t handle = nullptr;
  if (idle_handles_.empty()) {
    Cudnn::check(Cudnn::get().create_handle(&handle), "cudnnCreate");
  } else {
    handle = static_cast<cudnnHandle_t>(idle_handles_.back());
    idle_handles_.pop_back();
  }
  lock.unlock();
  std::shared_ptr<void> lent(handle, [this](void* returned) {
    const std::lock_guard again(mutex_);
    idle_handles_.push_back(returned);
  });
  Cudnn::check(Cudnn::get().set_stream(handle, stream), "cudnnSetStream");
  return lent;
}

void run_convolution(const LibraryPlan& plan, const ConvolutionArguments& arguments, void* handle) {
  const auto& chosen = static_cast<const CudnnPlan&>(plan);
  const CudnnDescriptor pack = variant_pack_of(arguments);
  const std::lock_guard lock(chosen.mutex);
  Cudnn::check(Cudnn::get().execute(static_cast<cudnnHandle_t>(handle), chosen.descriptor.handle(),
                                    pack.handle()),
               "cudnnBackendExecute");
}

}  // namespace tenscope::detail::cuda
