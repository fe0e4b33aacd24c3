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
#include <functional>
#include <limits>
#include <mutex>
#include <span>

#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

constexpr int kMostBlasCallers = 512;

std::atomic<const OpenBlas*> loaded = nullptr;

[[noreturn]] void fail_to_load() {
  throw Unavailable(fmt::format("the blas kernels need OpenBLAS: {}", ::dlerror()));
}

// OpenBLAS maps 128 MiB for each call under way, and where `ulimit -v` or `ulimit -d` forbids that
// it tries again for ever. The rest is for a thread's stack and heap. Only writable memory counts
// as data.
void require_buffer_space() {
  constexpr size_t kAddressMebibytes = 208;
  constexpr size_t kDataMebibytes = 136;
  const auto refusal = [](size_t mebibytes, const char* what, char limit) {
    return OutOfMemory(
        fmt::format("OpenBLAS needs {} MiB more {}; raise ulimit -{}, or use the tuned kernels",
                    mebibytes, what, limit));
  };
  void* probe =
      ::mmap(nullptr, kAddressMebibytes << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe == MAP_FAILED) throw refusal(kAddressMebibytes, "address space", 'v');
  const bool writable = ::mprotect(probe, kDataMebibytes << 20, PROT_READ | PROT_WRITE) == 0;
  ::munmap(probe, kAddressMebibytes << 20);
  if (!writable) throw refusal(kDataMebibytes, "memory for data", 'd');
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
  require_buffer_space();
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
  return std::clamp(threads, 25, kMostBlasCallers);
}

// One turn for each buffer that OpenBLAS is known to hold, so that no call has to map one. The
// semaphore is POSIX's, since that of GCC 12's library can sleep through a release.
class Turns {
 public:
  /// `hold_buffers(count)` makes OpenBLAS hold that many, or throws.
  Turns(int most, std::function<void(int)> hold_buffers)
      : most_(most), hold_buffers_(std::move(hold_buffers)) {
    ::sem_init(&free_, 0, 0);
  }

  void lock() {
    if (::sem_trywait(&free_) == 0) return;
    const std::lock_guard growing(mutex_);
    if (::sem_trywait(&free_) == 0) return;
    if (count_ == most_) return wait();
    // With no call under way, exactly one buffer is new.
    for (int turn = 0; turn < count_; ++turn) wait();
    const auto release = [this](int turns) {
      while (turns-- > 0) unlock();
    };
    try {
      hold_buffers_(count_ + 1);
    } catch (...) {
      release(count_);
      throw;
    }
    release(count_++);
  }
  void unlock() { ::sem_post(&free_); }

 private:
  void wait() {
    while (::sem_wait(&free_) != 0) continue;  // a signal came
  }

  int most_;
  std::function<void(int)> hold_buffers_;
  std::mutex mutex_;
  int count_ = 0;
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

  // A build that hides its allocator maps the buffer in the call that follows.
  void hold_buffers(int count) const {
    require_buffer_space();
    const auto take = reinterpret_cast<void* (*)(int)>(::dlsym(handle, "blas_memory_alloc"));
    const auto give = reinterpret_cast<void (*)(void*)>(::dlsym(handle, "blas_memory_free"));
    if (take == nullptr || give == nullptr) return;
    std::array<void*, kMostBlasCallers> slots{};  // a prepared run allocates nothing
    const std::span buffers = std::span(slots).first(count);
    for (void*& buffer : buffers) buffer = take(0);
    std::ranges::for_each(buffers, give);
  }

  void* handle = open_library();
  decltype(cblas_sgemm)* sgemm = find<decltype(cblas_sgemm)>("cblas_sgemm");
  int (*get_threads)() = find<int()>("openblas_get_num_threads");
  void (*set_threads)(int) = find<void(int)>("openblas_set_num_threads");
  std::string config = find<char*()>("openblas_get_config")();
  std::string core = find<char*()>("openblas_get_corename")();
  /// The serial build has no locks, and gives wrong results when threads call it at once.
  bool serial = find<int()>("openblas_get_parallel")() == 0;
  Turns turns{serial ? 1 : most_callers(config), [this](int count) { hold_buffers(count); }};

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
