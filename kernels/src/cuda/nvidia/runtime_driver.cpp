// The driver interface over the CUDA runtime.
#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <map>
#include <mutex>

#include "cuda/capture_guard.hpp"
#include "cuda/driver.hpp"
#include "cuda/nvidia/check.hpp"
#include "cuda/nvidia/cublas.hpp"
#include "cuda/nvidia/cudnn.hpp"
#include "cuda/nvidia/kernels.hpp"

namespace tenscope::detail::cuda {
namespace {

using Use = DeviceContext::Use;

// What the streams of a GPU share.
struct Gpu {
  explicit Gpu(int index) : context(index), cublas(make_cublas(context)) {}

  static Cublas make_cublas(const DeviceContext& context) {
    const Use use(context);
    return {};
  }

  DeviceContext context;
  Cublas cublas;
  CaptureGuard captures;
  CudnnPlanner cudnn;
};

// Owns a handle of the runtime.
template <class Handle, cudaError_t (*kDestroy)(Handle)>
class Owned {
 public:
  explicit Owned(const Gpu& gpu) : gpu_(gpu) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    const Use use(gpu_.context, std::nothrow);
    if (handle != nullptr) ignore(kDestroy(handle));
  }

  Handle handle = nullptr;

 private:
  const Gpu& gpu_;
};

class RuntimeEvent final : public Event {
 public:
  explicit RuntimeEvent(const Gpu& gpu) : gpu_(gpu), event_(gpu) {
    const Use use(gpu_.context);
    check(cudaEventCreate(&event_.handle), "cudaEventCreate");
  }

  cudaEvent_t handle() const { return event_.handle; }

  void wait() override {
    const Use use(gpu_.context);
    check(cudaEventSynchronize(handle()), "cudaEventSynchronize");
  }

  double ms_since(const Event& earlier) const override {
    const Use use(gpu_.context);
    float ms = 0;
    check(cudaEventElapsedTime(&ms, static_cast<const RuntimeEvent&>(earlier).handle(), handle()),
          "cudaEventElapsedTime");
    return ms;
  }

 private:
  const Gpu& gpu_;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

class RuntimeGraph final : public Graph {
 public:
  RuntimeGraph(const Gpu& gpu, cudaGraph_t graph, cudaStream_t stream)
      : gpu_(gpu), stream_(stream), graph_(gpu) {
    check(cudaGraphInstantiateWithFlags(&graph_.handle, graph, 0), "cudaGraphInstantiateWithFlags");
    check(cudaGraphUpload(graph_.handle, stream_), "cudaGraphUpload");
  }

  void launch() override {
    const Use use(gpu_.context);
    check(cudaGraphLaunch(graph_.handle, stream_), "cudaGraphLaunch");
  }

 private:
  const Gpu& gpu_;
  cudaStream_t stream_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

class RuntimeStream final : public DriverStream {
 public:
  /// It is non-blocking, so the application's work on the default stream neither waits for it nor
  /// spoils its captures.
  explicit RuntimeStream(Gpu& gpu) : gpu_(gpu), stream_(gpu) {
    const Use use(gpu_.context);
    check(cudaStreamCreateWithFlags(&stream_.handle, cudaStreamNonBlocking),
          "cudaStreamCreateWithFlags");
  }

  void launch(const ElementKernel& kernel) override {
    const Use use(gpu_.context);
    check(launch_kernel(kernel, stream_.handle), "cudaLaunchKernel");
  }

  bool multiply(const LibraryPlan& plan, const GemmArguments& arguments) override {
    const Use use(gpu_.context);
    return gpu_.cublas.multiply(plan, arguments, stream_.handle);
  }

  // A stream runs any work once before it captures it, so the handle is never made in a capture.
  void convolve(const LibraryPlan& plan, const ConvolutionArguments& arguments) override {
    const Use use(gpu_.context);
    if (!cudnn_) gpu_.captures.allocate([&] { cudnn_ = gpu_.cudnn.lend_handle(stream_.handle); });
    run_convolution(plan, arguments, cudnn_.get());
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    const Use use(gpu_.context);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.handle), "cudaMemcpyAsync");
  }

  // A plain event in a capture only orders nodes, and has no time. The flag is an error elsewhere.
  void record(Event& event) override {
    const Use use(gpu_.context);
    check(cudaEventRecordWithFlags(static_cast<RuntimeEvent&>(event).handle(), stream_.handle,
                                   capturing_ ? cudaEventRecordExternal : cudaEventRecordDefault),
          "cudaEventRecordWithFlags");
  }

  void wait() override {
    const Use use(gpu_.context);
    check(cudaStreamSynchronize(stream_.handle), "cudaStreamSynchronize");
  }

  std::unique_ptr<Graph> capture(FunctionRef<void()> work) override {
    const Use use(gpu_.context);
    const CaptureGuard::Capture guard(gpu_.captures);
    Owned<cudaGraph_t, cudaGraphDestroy> graph(gpu_);
    // In the global mode, other threads' calls would fail for as long as this lasts.
    check(cudaStreamBeginCapture(stream_.handle, cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
    capturing_ = true;
    try {
      work();
    } catch (...) {
      ignore(end_capture(graph.handle));
      throw;
    }
    check(end_capture(graph.handle), "cudaStreamEndCapture");
    return std::make_unique<RuntimeGraph>(gpu_, graph.handle, stream_.handle);
  }

 private:
  cudaError_t end_capture(cudaGraph_t& graph) {
    capturing_ = false;
    return cudaStreamEndCapture(stream_.handle, &graph);
  }

  Gpu& gpu_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::shared_ptr<void> cudnn_;
  bool capturing_ = false;
};

class RuntimeDriver final : public Driver {
 public:
  explicit RuntimeDriver(int index) : gpu_(index) {}

  void* allocate(int64_t bytes) override {
    const Use use(gpu_.context);
    void* address = nullptr;
    cudaError_t status = cudaSuccess;
    gpu_.captures.allocate([&] { status = cudaMalloc(&address, bytes); });
    if (status == cudaErrorMemoryAllocation) {
      ignore(status);
      return nullptr;
    }
    check(status, "cudaMalloc");
    return address;
  }

  void free(void* address) noexcept override { release(cudaFree, address); }

  int64_t free_bytes() override {
    const Use use(gpu_.context);
    size_t available = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&available, &total), "cudaMemGetInfo");
    return static_cast<int64_t>(available);
  }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    const Use use(gpu_.context);
    void* address = nullptr;
    gpu_.captures.allocate(
        [&] { check(cudaHostAlloc(&address, bytes, cudaHostAllocDefault), "cudaHostAlloc"); });
    return {address, [this](void* pinned) { release(cudaFreeHost, pinned); }};
  }

  std::unique_ptr<DriverStream> make_stream() override {
    return std::make_unique<RuntimeStream>(gpu_);
  }
  std::unique_ptr<Event> make_event() override { return std::make_unique<RuntimeEvent>(gpu_); }

  LibraryPlans plan(const Gemm& gemm, int64_t most_workspace_bytes) override {
    const Use use(gpu_.context);
    return gpu_.cublas.plan(gemm, most_workspace_bytes);
  }

  LibraryPlans plan(const Convolution& convolution, int64_t most_workspace_bytes) override {
    const Use use(gpu_.context);
    LibraryPlans plans;
    gpu_.captures.allocate([&] { plans = gpu_.cudnn.plan(convolution, most_workspace_bytes); });
    return plans;
  }

  std::string library_versions() override {
    return fmt::format("cublas{}-cudnn{}", CublasLt::get().version(), cudnn_version());
  }

  int kernel_architecture() override {
    const Use use(gpu_.context);
    cudaFuncAttributes attributes{};
    gpu_.captures.allocate(
        [&] { check(get_kernel_attributes(attributes), "cudaFuncGetAttributes"); });
    return attributes.ptxVersion;
  }

  void push_range(const char* name) noexcept override { nvtxRangePushA(name); }
  void pop_range() noexcept override { nvtxRangePop(); }

 private:
  void release(cudaError_t (*function)(void*), void* address) noexcept {
    gpu_.captures.release([this, function, address] {
      const Use use(gpu_.context, std::nothrow);
      ignore(function(address));
    });
  }

  Gpu gpu_;
};

}  // namespace

// A driver lasts as long as the process, as its context does. Static objects may still need it.
std::shared_ptr<Driver> open_driver(int index) {
  struct Drivers {
    std::mutex mutex;
    std::map<int, std::shared_ptr<Driver>> by_index;
  };
  static auto* const drivers = new Drivers;
  const std::lock_guard lock(drivers->mutex);
  std::shared_ptr<Driver>& driver = drivers->by_index[index];
  if (!driver) driver = std::make_shared<RuntimeDriver>(index);
  return driver;
}

}  // namespace tenscope::detail::cuda
