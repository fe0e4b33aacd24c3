// A session on a clock that moves only when a test moves it, and results made to order.
#pragma once

// The suite tests the macros, whatever the build says.
#ifndef TENSCOPE_TEST_NO_PROFILING
#undef TENSCOPE_NO_PROFILING
#endif

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "support/checks.hpp"
#include "tenscope/detail/recording.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/profiler.hpp"
#include "tenscope/scope.hpp"

namespace tenscope::testing {

constexpr int64_t kUs = 1000;
constexpr int64_t kMs = 1000 * kUs;

inline doctest::Approx exactly(double value) { return doctest::Approx(value).epsilon(1e-12); }

inline const void* address(uintptr_t number) { return reinterpret_cast<const void*>(number * 64); }

class Planted {
 public:
  explicit Planted(ProfilerConfig config = {})
      : profiler(with_clock(std::move(config))), binding_(profiler) {}

  void pass(int64_t ns) { now_ns += ns; }
  detail::Recorder& recorder() const { return detail::recorder_of(profiler); }

  void op(const detail::OpSite& site, int64_t ns) {
    const int64_t start_ns = now_ns;
    pass(ns);
    detail::record_op(recorder(), site, {start_ns, now_ns});
  }
  void op(const detail::OpDescription& description, int64_t ns) {
    op(detail::intern_op(description), ns);
  }

  void alive(const detail::MemoryBlock& block) const { record_block_alive(recorder(), block); }
  void dead(uintptr_t number, int32_t device = -1) const {
    record_block_dead(recorder(), address(number), device);
  }

  Result result() const { return profiler.report().results.at(0); }

  std::atomic<int64_t> now_ns = 7'000 * kMs;
  Profiler profiler;

 private:
  ProfilerConfig with_clock(ProfilerConfig config) {
    config.clock = [this] { return now_ns.load(); };
    return config;
  }

  Profiler::Binding binding_;
};

/// A sweep's result with these timings, and no ops yet.
inline Result timed_result(std::vector<double> samples_ms, int64_t batch_size = 1) {
  Result result{.model = "net",
                .device = "cpu",
                .batch_size = batch_size,
                .precision = "fp32",
                .kernels = "tuned",
                .mode = "planned",
                .inputs = {{"input", "f32", {batch_size, 3, 8, 8}}}};
  detail::fill_latency(result, std::move(samples_ms));
  return result;
}

struct PlantedOp {
  detail::OpDescription description;
  int64_t ns = 0;
  int calls = 1;
};

/// A sweep's result of two equal runs, under ceilings of 100 GFLOP/s and 10 GB/s.
inline Result traced_result(const std::vector<PlantedOp>& ops, int64_t idle_ns = 0) {
  Planted session;
  int64_t flops = 0;
  for (int run = 0; run < 2; ++run) {
    const Profiler::Run mark(session.profiler);
    for (const PlantedOp& op : ops) {
      for (int call = 0; call < op.calls; ++call) session.op(op.description, op.ns);
      flops += op.description.flops * op.calls;
    }
    session.pass(idle_ns);
  }
  const detail::Snapshot snapshot = detail::snapshot(session.profiler);
  Result result = timed_result(std::vector(300, snapshot.wall_ms / 2));
  result.flops = flops / 2;
  result.ceilings = Ceilings{100, 10e9};
  detail::fill_profile(result, snapshot);
  return result;
}

inline bool warns(const Result& result, std::string_view part) {
  return std::ranges::any_of(result.warnings,
                             [&](const std::string& text) { return contains(text, part); });
}

}  // namespace tenscope::testing
