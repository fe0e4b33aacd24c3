// What the library leaves alone in the application that embeds it.
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <oneapi/tbb/parallel_for.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <barrier>
#include <cfenv>
#include <clocale>
#include <csignal>
#include <sstream>

#include "host_app/fresh_process.hpp"
#include "host_app/service.hpp"
#include "support/tiny_models.hpp"

namespace tenscope::testing {
namespace {

constexpr std::array kKernelSets = {"tuned", "blas"};

int64_t threads_alive() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

int allowed_cores() {
  cpu_set_t cores;
  REQUIRE(::sched_getaffinity(0, sizeof cores, &cores) == 0);
  return CPU_COUNT(&cores);
}

/// Each signal's handler, and whether it is blocked.
std::vector<std::pair<void (*)(int), int>> signal_state() {
  sigset_t blocked;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::vector<std::pair<void (*)(int), int>> state;
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    state.emplace_back(action.sa_handler, ::sigismember(&blocked, signal));
  }
  return state;
}

/// From a checkpoint and photos to logits, on inputs that are worth dividing among threads.
std::vector<float> classify(const ModelOptions& options) {
  std::vector<float> all;
  const Tensor photos = load_images(
      {fixture("images/decode/extraneous_bytes.jpg"), fixture("images/decode/bad_profile.png")},
      {.size = 64});
  for (const char* name : {"resnet_bottleneck", "vit_transformers"}) {
    const Model model(tiny_model(name).network(), options);
    for (const Tensor& input : {photos, Tensor::random({2, 3, 64, 64})}) {
      std::ranges::copy(model.run(input).to_vector(), std::back_inserter(all));
    }
  }
  return all;
}

Report session_report(const ModelOptions& options) {
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  small_mlp(options).run(Tensor::random({4096, 16}));
  return profiler.report();
}

std::string in_every_format(const Report& report) {
  std::ostringstream text;
  text << report << Shape{12345};
  return text.str() + to_json(report) + to_csv(report) + to_ops_csv(report) + to_markdown(report) +
         to_html(report) + to_trace(report);
}

/// The rounding, and whether subnormal numbers survive, as this thread's arithmetic shows them.
std::array<float, 3> float_mode() {
  const volatile float one = 1;
  const volatile float tiny = 1e-30F;
  return {one + tiny, -one - tiny, tiny * 1e-10F};
}

/// A locale that writes 1.234,5. It is compiled here, since few machines have one installed.
void set_comma_locale(const TempDir& folder) {
  const auto charmap = folder.write("charmap",
                                    "<code_set_name> ANSI_X3.4-1968\n<escape_char> "
                                    "/\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n");
  const auto source = folder.write(
      "source",
      "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
  const std::string command = "localedef -c --quiet -f '" + charmap.string() + "' -i '" +
                              source.string() + "' '" + (folder.path() / "comma").string() +
                              "' >/dev/null 2>&1";
  // NOLINTNEXTLINE(bugprone-command-processor)
  REQUIRE(std::system(command.c_str()) != -1);  // it complains of the categories that are left out
  ::setenv("LOCPATH", folder.path().c_str(), 1);
  REQUIRE(std::setlocale(LC_NUMERIC, "comma") != nullptr);
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  std::locale::global(std::locale(std::locale::classic(), new Commas));
}

}  // namespace

TEST_CASE("it prints nothing and leaves signals alone, also with more threads than cores") {
  if (!in_fresh_process()) return;
  const auto signals = signal_state();
  const TempDir folder;
  for (const char* kernels : kKernelSets) {
    CHECK_FALSE(classify({.kernels = kernels, .threads = allowed_cores() + 7}).empty());
    session_report({.kernels = kernels}).save(folder.path() / "report.html");
  }
  Profiler profiler;
  profiler.start_sampler();
  profiler.stop_sampler();
  const std::string jpeg = read_bytes(fixture("images/decode/baseline.jpg"));
  CHECK_THROWS_AS(load_images({folder.write("cut.jpg", jpeg.substr(0, 200))}), InvalidInput);
  CHECK_THROWS_AS(load_images({fixture("images/refused/missing_rows.png")}), InvalidInput);
  CHECK(signal_state() == signals);
}

TEST_CASE("given one thread it starts none, whatever the kernels") {
  if (!in_fresh_process()) return;
  const int cores = allowed_cores();
  const int64_t threads = threads_alive();
  CHECK(::dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD) == nullptr);
  for (const char* kernels : kKernelSets) {
    for (const bool eager : {false, true})
      classify({.kernels = kernels, .threads = 1, .eager = eager});
    Request request;
    const Model model = small_mlp({.kernels = kernels, .threads = 1});
    top_classes(model, model.run(Tensor::random({20'000, 16})), 1);
    RollingProfile().add(request.close());
  }
  session_report({.threads = 1});
  const SweepOptions sweep{.warmup = 0, .iterations = 1, .input = Tensor::random({20'000, 16})};
  if (!kSanitized) CHECK(profile(small_mlp({.threads = 1}), sweep).results.size() == 1);
  CHECK(threads_alive() == threads);
  CHECK(allowed_cores() == cores);
}

TEST_CASE("threads start with the first run, and no more than were given") {
  if (!in_fresh_process()) return;
  std::thread([] {}).join();  // ThreadSanitizer starts one of its own with the first
  const int64_t threads = threads_alive();
  for (const char* kernels : kKernelSets) {
    const Context context({.kernels = kernels, .threads = 2});
    CHECK(load_model("resnet18", {.kernels = kernels}).output_shape({1, 3, 64, 64}) ==
          Shape{1, 1000});
  }
  CHECK(threads_alive() <= threads);
  for (const char* kernels : kKernelSets) classify({.kernels = kernels, .threads = 2});
  CHECK(threads_alive() <= threads + 1);

  // Callers share one pool, which has a helper for each core but one.
  const Model model = small_mlp({.threads = 16});
  std::barrier all_have_run(
      4, [&]() noexcept { CHECK(threads_alive() <= threads + 4 + allowed_cores() - 1); });
  on_threads(4, [&](int) {
    model.run(Tensor::random({20'000, 16}));
    all_have_run.arrive_and_wait();
  });
}

TEST_CASE("a host's OpenBLAS keeps its thread setting, also under callers on many threads") {
  if (!in_fresh_process()) return;
  void* library = ::dlopen("libopenblas.so.0", RTLD_NOW);
  REQUIRE(library != nullptr);
  const auto get = reinterpret_cast<int (*)()>(::dlsym(library, "openblas_get_num_threads"));
  reinterpret_cast<void (*)(int)>(::dlsym(library, "openblas_set_num_threads"))(3);
  const int setting = get();
  const Model model = small_mlp({.kernels = "blas", .threads = 2});
  on_threads(4, [&](int) {
    for (int run = 0; run < 20; ++run) model.run(Tensor::random({512, 16}));
  });
  CHECK(get() == setting);
}

TEST_CASE("a host's rounding mode changes no result, and stays on its threads and its workers") {
  if (!in_fresh_process()) return;
  [[maybe_unused]] const auto usual_mode = float_mode();
  for (const char* kernels : kKernelSets) {
    const ModelOptions options{.kernels = kernels, .threads = 2};
    const std::vector<float> expected = classify(options);
    for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
      std::fesetround(rounding);
      const auto odd_mode = float_mode();
      const std::vector<float> logits = classify(options);
      CHECK(float_mode() == odd_mode);
      CHECK(std::fegetround() == rounding);
      std::fesetround(FE_TONEAREST);
      // A number in a config file is read in the host's mode, so its last bit may differ.
      CHECK(relative_error(logits, expected) < 1e-6);
    }
  }
// ThreadSanitizer cannot see the fork and join of the host's own use of oneTBB.
#ifndef __SANITIZE_THREAD__
  const Model model = small_mlp({.threads = 2});
  tbb::parallel_for(0, 64, [&](int task) {
    if (task % 2 == 0) model.run(Tensor::random({2048, 16}));
    CHECK(float_mode() == usual_mode);
  });
#endif
}

TEST_CASE("kernels and seeded values round to nearest in any mode") {
  const auto compute = [] {
    const Tensor x = Tensor::random({1, 2, 9, 7});
    return mean(gelu(attention(x, x, x)), {3}).to_vector();
  };
  const std::vector<float> expected = compute();
  std::fesetround(FE_UPWARD);
  const std::vector<float> values = compute();
  std::fesetround(FE_TONEAREST);
  CHECK(values == expected);
}

TEST_CASE("kernels spring none of a host's floating-point traps") {
  if (!in_fresh_process()) return;
  const Tensor x = Tensor::from({2}, {1, 0});
  const int traps = ::feenableexcept(FE_DIVBYZERO | FE_INVALID) == -1 ? 0 : ::fegetexcept();
  const std::vector<float> quotients = (x / Tensor::zeros({2})).to_vector();
  CHECK(::fegetexcept() == traps);
  ::fedisableexcept(FE_ALL_EXCEPT);
  CHECK(std::isinf(quotients[0]));
  CHECK(std::isnan(quotients[1]));
}

TEST_CASE("a host's locale changes no result and no report, and stays") {
  if (!in_fresh_process()) return;
  const std::vector<float> logits = classify({.threads = 1});
  const Report report = session_report({.threads = 1});
  const std::string texts = in_every_format(report);
  const std::string json = to_json(report);

  const TempDir folder;
  set_comma_locale(folder);
  REQUIRE(std::to_string(1.5) == "1,500000");
  const std::locale host_locale;
  CHECK(classify({.threads = 1}) == logits);
  CHECK((in_every_format(report) == texts));
  CHECK((to_json(report_from_json(json)) == json));
  CHECK(std::to_string(1.5) == "1,500000");
  CHECK(std::locale() == host_locale);
}

TEST_CASE("requests open no file") {
  if (!in_fresh_process()) return;
  const auto reads_so_far = [] {
    const std::string counts = read_bytes("/proc/thread-self/io");
    const size_t at = counts.find("syscr:");
    return at == std::string::npos ? 0 : std::stoll(counts.substr(at + 6));
  };
  const int64_t first = reads_so_far();
  const int64_t second = reads_so_far();
  Request request;
  { const Scope scope("work"); }
  record_alloc(&request, 8);
  RollingProfile rolling;
  rolling.add(request.close());
  CHECK(rolling.summary()->peak_bytes.max == 8);
  CHECK(reads_so_far() - second == second - first);
}

TEST_CASE("paths that the system refuses give InvalidInput") {
  const TempDir folder;
  const auto loop = folder.path() / "loop.json";
  std::filesystem::create_symlink(loop, loop);
  std::filesystem::create_directory(folder.path() / "folder.json");
  const std::filesystem::path bad_paths[] = {"",
                                             loop,
                                             folder.path() / "folder.json",
                                             folder.path() / "missing" / "a.json",
                                             folder.write("file", "x") / "a.json",
                                             folder.path() / (std::string(5000, 'n') + ".json")};
  for (const auto& path : bad_paths) {
    CAPTURE(path.string().substr(0, 80));
    CHECK_THROWS_AS(Report::load(path), InvalidInput);
    CHECK_THROWS_AS(Report().save(path), InvalidInput);
    CHECK_THROWS_AS(Weights::from_file(path), InvalidInput);
    CHECK_THROWS_AS(load_images({path}), InvalidInput);
  }
}

TEST_CASE("a sampler that gets no thread is Unavailable, and the session goes on") {
  if (kSanitized || !in_fresh_process()) return;
  Profiler profiler;
  rlimit usual{};
  ::getrlimit(RLIMIT_AS, &usual);
  const int64_t mapped_bytes = std::stoll(read_bytes("/proc/self/statm")) * ::sysconf(_SC_PAGESIZE);
  const rlimit no_room_for_a_stack{static_cast<rlim_t>(mapped_bytes + (512 << 10)), usual.rlim_max};
  ::setrlimit(RLIMIT_AS, &no_room_for_a_stack);
  CHECK(contains(message_of<Unavailable>([&] { profiler.start_sampler(); }), "sampler's thread"));
  ::setrlimit(RLIMIT_AS, &usual);
  profiler.start_sampler();
  CHECK(threads_alive() == 2);
}

}  // namespace tenscope::testing
