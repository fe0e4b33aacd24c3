#include "cpu/blas/openblas.hpp"

#include <cblas.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <thread>

#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

std::atomic<const OpenBlas*> loaded = nullptr;

[[noreturn]] void fail_to_load() {
  throw Unavailable(fmt::format("the blas kernels need OpenBLAS: {}", ::dlerror()));
}

// OpenBLAS maps 128 MiB for each thread, its own and those that call it, and where `ulimit -v`
// forbids that it tries again for ever. The rest is for the thread's stack and heap.
void require_address_space(size_t threads) {
  const size_t mebibytes = threads * 208;
  void* probe = ::mmap(nullptr, mebibytes << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe == MAP_FAILED) {
    throw OutOfMemory(fmt::format(
        "OpenBLAS needs {} MiB more address space; raise ulimit -v, or use the tuned kernels",
        mebibytes));
  }
  ::munmap(probe, mebibytes << 20);
}

size_t threads_at_load() {
  const char* setting = std::getenv("OPENBLAS_NUM_THREADS");
  const size_t wanted = setting != nullptr ? std::strtoul(setting, nullptr, 10) : 0;
  const size_t cores = std::max(1U, std::thread::hardware_concurrency());
  return wanted > 0 ? std::min(wanted, cores) : cores;
}

void* open_library() {
  require_address_space(threads_at_load());
  void* handle = ::dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail_to_load();
  return handle;
}

}  // namespace

struct OpenBlas::Library {
  template <class Function>
  Function* find(const char* name) const {
    void* symbol = ::dlsym(handle, name);
    if (symbol == nullptr) fail_to_load();
    return reinterpret_cast<Function*>(symbol);
  }

  void* handle = open_library();
  decltype(cblas_sgemm)* sgemm = find<decltype(cblas_sgemm)>("cblas_sgemm");
  int (*get_threads)() = find<int()>("openblas_get_num_threads");
  void (*set_threads)(int) = find<void(int)>("openblas_set_num_threads");
  std::string config = find<char*()>("openblas_get_config")();
  std::string core = find<char*()>("openblas_get_corename")();
  /// The serial build has no locks, and gives wrong results when threads call it at once.
  bool serial = find<int()>("openblas_get_parallel")() == 0;

  std::mutex mutex;
  int holders = 0;
  int host_threads = 1;
};

OpenBlas::OpenBlas() : library_(std::make_unique<Library>()) {}

const OpenBlas& OpenBlas::get() {
  // Never destroyed, so that models can run in static destructors.
  static const OpenBlas* const instance = loaded = new OpenBlas;
  return *instance;
}

const OpenBlas* OpenBlas::if_loaded() { return loaded; }

OpenBlas::SingleThreaded::SingleThreaded(const OpenBlas& blas) : blas_(blas) {
  Library& library = *blas_.library_;
  const std::lock_guard lock(library.mutex);
  if (library.holders++ > 0) return;
  library.host_threads = library.get_threads();
  library.set_threads(1);
}

OpenBlas::SingleThreaded::~SingleThreaded() {
  Library& library = *blas_.library_;
  const std::lock_guard lock(library.mutex);
  if (--library.holders == 0) library.set_threads(library.host_threads);
}

void OpenBlas::require_indexable(int64_t size) {
  if (size > std::numeric_limits<int>::max()) {
    throw Unavailable(fmt::format("OpenBLAS cannot index a row of {} elements", size));
  }
}

void OpenBlas::multiply(const Sgemm& product) const {
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const auto transposition = [](const MatrixView& matrix) {
    return matrix.transposed ? CblasTrans : CblasNoTrans;
  };
  std::unique_lock lock(library_->mutex, std::defer_lock);
  // Threads make their first calls in turn, so that two never count on the same free space.
  thread_local bool has_called = false;
  if (library_->serial || !has_called) lock.lock();
  if (!has_called) require_address_space(1);
  has_called = true;
  library_->sgemm(CblasRowMajor, transposition(product.a), transposition(product.b),
                  narrow(product.rows), narrow(product.columns), narrow(product.depth), 1.0F,
                  product.a.data, narrow(product.a.stride), product.b.data,
                  narrow(product.b.stride), 0.0F, product.out, narrow(product.out_stride));
}

std::string OpenBlas::description() const {
  const std::string& config = library_->config;
  return fmt::format("{} ({})", config.substr(0, config.find(' ', config.find(' ') + 1)),
                     library_->core);
}

std::vector<std::string> OpenBlas::warnings() const {
  std::vector<std::string> warnings;
  if (library_->serial) {
    warnings.emplace_back(
        "this OpenBLAS is the serial build, so its calls take turns; install the pthread build");
  }
#if defined(__x86_64__)
  constexpr std::array kBeforeAvx2 = {"Katmai", "Prescott", "Core2", "Nehalem", "Sandybridge"};
  if (__builtin_cpu_supports("avx2") &&
      std::ranges::find(kBeforeAvx2, library_->core) != kBeforeAvx2.end()) {
    warnings.push_back(fmt::format(
        "OpenBLAS runs its old {} kernel on a CPU with AVX2; update it, or set OPENBLAS_CORETYPE",
        library_->core));
  }
#endif
  return warnings;
}

}  // namespace tenscope::detail::cpu
