#include "cpu/blas/openblas.hpp"

#include <cblas.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <limits>
#include <mutex>

#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

std::atomic<const OpenBlas*> loaded = nullptr;

[[noreturn]] void fail_to_load() {
  throw Unavailable(fmt::format("the blas kernels need OpenBLAS: {}", ::dlerror()));
}

// OpenBLAS maps 128 MiB for each thread that calls it, and where `ulimit -v` forbids that it tries
// again for ever. The rest is for the thread's stack and heap.
void require_address_space() {
  constexpr size_t kMebibytes = 208;
  void* probe = ::mmap(nullptr, kMebibytes << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe == MAP_FAILED) {
    throw OutOfMemory(fmt::format(
        "OpenBLAS needs {} MiB more address space; raise ulimit -v, or use the tuned kernels",
        kMebibytes));
  }
  ::munmap(probe, kMebibytes << 20);
}

// As it loads, OpenBLAS starts a thread for each further core that the loading thread may use. Its
// environment variable would stop that too, but cannot be set safely while other threads run.
class OnOneCore {
 public:
  OnOneCore() {
    const int core = ::sched_getcpu();
    if (core < 0 || ::sched_getaffinity(0, sizeof allowed_, allowed_.data()) != 0) return;
    Cores one{};
    CPU_SET_S(core, sizeof one, one.data());
    narrowed_ = ::sched_setaffinity(0, sizeof one, one.data()) == 0;
  }
  OnOneCore(const OnOneCore&) = delete;
  OnOneCore& operator=(const OnOneCore&) = delete;
  ~OnOneCore() {
    if (narrowed_) ::sched_setaffinity(0, sizeof allowed_, allowed_.data());
  }

 private:
  using Cores = std::array<cpu_set_t, 8>;  // 8,192, the most that Linux is built for
  Cores allowed_{};
  bool narrowed_ = false;
};

void* open_library() {
  constexpr const char* kName = "libopenblas.so.0";
  if (void* hosts = ::dlopen(kName, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD)) return hosts;
  require_address_space();
  const OnOneCore alone;
  void* handle = ::dlopen(kName, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail_to_load();
  return handle;
}

// OpenBLAS has buffers for twice the threads that it was built for, and for 50 at least. With more
// callers at once it prints a warning, and in the end exits. Half are left to the host.
int most_callers(std::string_view config) {
  constexpr std::string_view kKey = "MAX_THREADS=";
  int threads = 0;
  if (const size_t at = config.find(kKey); at != std::string_view::npos) {
    std::from_chars(config.data() + at + kKey.size(), config.data() + config.size(), threads);
  }
  return std::max(threads, 25);
}

// A counting semaphore. That of GCC 12's library can sleep through a release.
class Turns {
 public:
  explicit Turns(int at_once) { ::sem_init(&free_, 0, at_once); }
  void lock() {
    while (::sem_wait(&free_) != 0) continue;  // a signal came
  }
  void unlock() { ::sem_post(&free_); }

 private:
  sem_t free_{};
};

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
  Turns turns{serial ? 1 : most_callers(config)};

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
  const std::lock_guard turn(library_->turns);
  std::unique_lock lock(library_->mutex, std::defer_lock);
  // Threads make their first calls in turn, so that two never count on the same free space.
  thread_local bool has_called = false;
  if (!has_called) {
    lock.lock();
    require_address_space();
  }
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
