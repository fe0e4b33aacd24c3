#include "stand_in.hpp"

#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <optional>
#include <set>

#include "support/guarded_backend.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;
using namespace detail::cuda;
using Lock = std::unique_lock<std::recursive_mutex>;
using Work = std::function<void()>;

class HostStream;

struct Hardware {
  std::recursive_mutex mutex;
  std::map<void*, int64_t> blocks;
  std::map<const void*, int64_t> pinned;
  std::set<HostStream*> streams;
  int64_t clock_ns = 0;

  void protect(int access) const {
    for (const auto& [address, bytes] : blocks) ::mprotect(address, bytes, access);
  }
};

Hardware& hardware() {
  static auto* const one = new Hardware;
  return *one;
}

thread_local bool capturing = false;

Lock enter(std::string_view call, bool allowed_in_capture = false) {
  Lock lock(hardware().mutex);
  if (capturing && !allowed_in_capture) throw std::logic_error(std::string(call) + " in a capture");
  StandIn& gpu = StandIn::get();
  ++gpu.calls[std::string(call)];
  if (gpu.before_call) gpu.before_call(call);
  return lock;
}

bool reachable(const void* address, int64_t bytes) {
  const auto holds = [&](const auto& block) {
    const auto* first = static_cast<const std::byte*>(block.first);
    return address >= first &&
           static_cast<const std::byte*>(address) + bytes <= first + block.second;
  };
  return std::ranges::any_of(hardware().blocks, holds) ||
         std::ranges::any_of(hardware().pinned, holds);
}

struct HostEvent final : Event {
  struct State {
    HostStream* stream = nullptr;
    int waiting = 0;
    std::optional<int64_t> time_ns;
  };
  std::shared_ptr<State> state = std::make_shared<State>();

  void wait() override;
  double ms_since(const Event& earlier) const override {
    const Lock lock = enter("elapsed");
    const State& start = *static_cast<const HostEvent&>(earlier).state;
    if (state->waiting + start.waiting > 0) throw std::logic_error("an event is not ready");
    return static_cast<double>(state->time_ns.value() - start.time_ns.value()) / 1e6;
  }
};

template <class Description>
struct HostPlan final : LibraryPlan {
  HostPlan(const Description& planned, int place, int64_t workspace)
      : description(planned), variant(place), bytes(workspace) {}
  int64_t workspace_bytes() const override { return bytes; }
  Description description;
  int variant;
  int64_t bytes;
};

template <class Description>
LibraryPlans host_plans(const Description& description, int64_t most_workspace_bytes) {
  const StandIn& gpu = StandIn::get();
  LibraryPlans plans;
  for (int variant = 0; variant < gpu.variants; ++variant) {
    plans.push_back(std::make_shared<HostPlan<Description>>(
        description, variant, std::min(gpu.workspace_bytes, most_workspace_bytes)));
  }
  return plans;
}

// Under a `GuardedBackend` a kernel may touch only its own operands, and otherwise any allocation.
std::vector<ptx::Buffer> buffers_for(const std::vector<Extent>& extents) {
  std::vector<ptx::Buffer> buffers;
  buffers.reserve(extents.size());
  for (const auto& [first, bytes, writable] : extents) buffers.push_back({first, bytes, writable});
  if (!buffers.empty()) return buffers;
  for (const auto& [address, bytes] : hardware().blocks) buffers.push_back({address, bytes});
  return buffers;
}

class HostStream final : public DriverStream {
 public:
  HostStream() { hardware().streams.insert(this); }
  ~HostStream() override {
    const Lock lock(hardware().mutex);
    run_while([] { return true; });
    hardware().streams.erase(this);
  }

  void launch(const ElementKernel& kernel) override {
    const Lock lock = enter("launch", true);
    tick_after([kernel, extents = guarded_extents()] {
      if (is_wet(kernel)) run_as_ptx(kernel, buffers_for(extents));
    });
  }

  bool multiply(const LibraryPlan& plan, const GemmArguments& arguments) override {
    const Lock lock = enter("multiply", true);
    const auto& chosen = static_cast<const HostPlan<Gemm>&>(plan);
    const GemmMatrix& d = chosen.description.d;
    return call_library(chosen, arguments, multiply_on_host, arguments.d,
                        d.rows * d.columns * size_in_bytes(d.dtype));
  }

  void convolve(const LibraryPlan& plan, const ConvolutionArguments& arguments) override {
    const Lock lock = enter("convolve", true);
    const auto& chosen = static_cast<const HostPlan<detail::cuda::Convolution>&>(plan);
    const auto& y = chosen.description.y;
    const int64_t bytes = y[0] * y[1] * y[2] * y[3] * size_in_bytes(chosen.description.dtype);
    if (!call_library(chosen, arguments, convolve_on_host, arguments.y, bytes)) {
      throw Unavailable("cudnnBackendExecute failed");
    }
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    const Lock lock = enter("copy");
    if (!reachable(to, bytes) || !reachable(from, bytes)) throw std::logic_error("not pinned");
    tick_after([=] {
      if (!StandIn::get().is_dry) std::memcpy(to, from, bytes);
    });
  }

  void record(Event& event) override {
    const Lock lock = enter("record", true);
    hand_in([this, state = static_cast<HostEvent&>(event).state] {
      state->stream = this;
      ++state->waiting;
      pending_.emplace_back([state] {
        --state->waiting;
        state->time_ns = hardware().clock_ns;
        hardware().clock_ns += StandIn::get().event_ns;
      });
    });
  }

  void wait() override {
    const Lock lock = enter("wait");
    run_while([] { return true; });
  }

  std::unique_ptr<detail::cuda::Graph> capture(FunctionRef<void()> work) override {
    const Lock lock = enter("capture");
    auto graph = std::make_unique<HostGraph>();
    capturing = true;
    const std::shared_ptr<void> at_end(nullptr, [](void*) { capturing = false; });
    captured_ = &graph->nodes;
    work();
    return graph;
  }

  void run_while(FunctionRef<bool()> condition) {
    if (pending_.empty()) return;
    hardware().protect(PROT_READ | PROT_WRITE);
    const std::shared_ptr<void> at_end(nullptr, [](void*) { hardware().protect(PROT_NONE); });
    while (!pending_.empty() && condition()) {
      const Work work = std::move(pending_.front());
      pending_.pop_front();
      work();
    }
  }

 private:
  struct HostGraph final : detail::cuda::Graph {
    void launch() override {
      const Lock lock = enter("launch_graph");
      for (const Work& node : nodes) node();
    }
    std::vector<Work> nodes;
  };

  void hand_in(const Work& enqueue) { capturing ? captured_->push_back(enqueue) : enqueue(); }

  void tick_after(const Work& work, int64_t ticks = 1) {
    hand_in([this, work, ticks] {
      pending_.push_back(work);
      pending_.emplace_back([ticks] { hardware().clock_ns += ticks * kTickNs; });
    });
  }

  // Counts a launch, and tells whether it is to be carried out.
  template <class Description>
  static bool is_wet(const Description& description) {
    StandIn& gpu = StandIn::get();
    ++gpu.launches;
    if (gpu.is_dry) gpu.moved_bytes += moved_bytes(description);
    return !gpu.is_dry;
  }

  template <class Description, class Arguments>
  bool call_library(const HostPlan<Description>& plan, const Arguments& arguments,
                    void (*compute)(const Description&, const Arguments&), void* result,
                    int64_t result_bytes) {
    const Conduct conduct =
        StandIn::get().conduct({!std::is_same_v<Description, Gemm>, plan.variant});
    if (conduct.is_refused) return false;
    const auto work = [=] {
      if (!is_wet(plan.description)) return;
      fault_unless_aligned(arguments.workspace, 256);
      if (plan.bytes > 0) std::memset(arguments.workspace, 0xff, plan.bytes);
      compute(plan.description, arguments);
      if (conduct.spoil) conduct.spoil(result, result_bytes);
    };
    tick_after(work, conduct.ticks);
    return true;
  }

  std::deque<Work> pending_;
  std::vector<Work>* captured_ = nullptr;
};

void HostEvent::wait() {
  const Lock lock = enter("wait_event");
  if (state->waiting > 0) state->stream->run_while([&] { return state->waiting > 0; });
}

class HostDriver final : public Driver {
 public:
  void* allocate(int64_t bytes) override {
    const Lock lock = enter("allocate");
    StandIn& gpu = StandIn::get();
    if (gpu.held_bytes + bytes > gpu.facts.memory_bytes) return nullptr;
    void* address =
        ::mmap(nullptr, bytes + kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::mprotect(address, bytes, PROT_READ | PROT_WRITE);
    if (!gpu.is_dry) std::memset(address, 0xff, bytes);
    ::mprotect(address, bytes, PROT_NONE);
    hardware().blocks[address] = bytes;
    gpu.held_bytes += bytes;
    return address;
  }

  void free(void* address) noexcept override {
    const Lock lock(hardware().mutex);
    for (HostStream* stream : hardware().streams) stream->run_while([] { return true; });
    const int64_t bytes = hardware().blocks.extract(address).mapped();
    ::munmap(address, bytes + kGuardBytes);
    StandIn::get().held_bytes -= bytes;
  }

  int64_t free_bytes() override {
    const Lock lock = enter("free_bytes");
    return StandIn::get().facts.memory_bytes - StandIn::get().held_bytes;
  }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override {
    const Lock lock = enter("allocate_pinned");
    void* address = std::malloc(bytes);
    hardware().pinned[address] = bytes;
    return {address, [](void* pinned) {
              const Lock inner(hardware().mutex);
              for (HostStream* stream : hardware().streams) stream->run_while([] { return true; });
              hardware().pinned.erase(pinned);
              std::free(pinned);
            }};
  }

  std::unique_ptr<DriverStream> make_stream() override {
    const Lock lock = enter("make_stream");
    return std::make_unique<HostStream>();
  }

  std::unique_ptr<Event> make_event() override {
    const Lock lock = enter("make_event", true);
    return std::make_unique<HostEvent>();
  }

  LibraryPlans plan(const Gemm& gemm, int64_t most_workspace_bytes) override {
    const Lock lock = enter("plan");
    StandIn& gpu = StandIn::get();
    if (!gpu.has_epilogues && (gemm.has_bias() || gemm.activation != Gemm::Epilogue::none))
      return {};
    gpu.planned.push_back(gemm);
    return host_plans(gemm, most_workspace_bytes);
  }

  LibraryPlans plan(const detail::cuda::Convolution& convolution,
                    int64_t most_workspace_bytes) override {
    const Lock lock = enter("plan convolution");
    StandIn& gpu = StandIn::get();
    const bool is_fused = convolution.has_bias || convolution.has_residual || convolution.relu;
    if (!gpu.has_cudnn || (is_fused && !gpu.has_epilogues)) return {};
    gpu.planned_convolutions.push_back(convolution);
    return host_plans(convolution, most_workspace_bytes);
  }

  std::string library_versions() override { return StandIn::get().has_cudnn ? "both" : "cublas"; }
  int kernel_architecture() override { return StandIn::get().architecture; }

  void push_range(const char* name) noexcept override {
    const Lock lock(hardware().mutex);
    StandIn::get().ranges.emplace_back(name);
    ++StandIn::get().open_ranges;
  }

  void pop_range() noexcept override {
    const Lock lock(hardware().mutex);
    --StandIn::get().open_ranges;
  }

 private:
  static constexpr int64_t kGuardBytes = 65536;
};

}  // namespace

StandIn& StandIn::get() {
  static auto* const one = new StandIn;
  return *one;
}

}  // namespace tenscope::testing

namespace tenscope::detail::cuda {

int count_devices() {
  const int devices = testing::StandIn::get().devices;
  if (devices == 0) throw Unavailable("the stand-in has no GPU");
  return devices;
}

DeviceFacts describe_device(int /*index*/) { return testing::StandIn::get().facts; }

std::shared_ptr<Driver> open_driver(int /*index*/) {
  return std::make_shared<testing::HostDriver>();
}

}  // namespace tenscope::detail::cuda
