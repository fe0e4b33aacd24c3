// Serves one model from several threads. Each request has a profile of its own, which joins the
// rolling percentiles of the service.
#include <algorithm>
#include <future>
#include <iomanip>
#include <iostream>
#include <span>
#include <tenscope/tenscope.hpp>
#include <vector>

namespace {

using tenscope::Tensor;

constexpr int kWorkers = 4;
constexpr int kRequestsPerWorker = 12;
constexpr int64_t kLargestBatch = 3;
constexpr int64_t kSide = 64;
constexpr int64_t kImageValues = 3 * kSide * kSide;
constexpr int64_t kClasses = 1000;

// The tensors only wrap the caller's memory: nothing is copied on the way in or out.
void answer(const tenscope::Model& model, std::span<const float> images, std::span<float> logits) {
  TENSCOPE_SCOPE("answer");
  const int64_t batch = std::ssize(images) / kImageValues;
  model.run(Tensor::wrap({batch, 3, kSide, kSide}, images),
            Tensor::wrap({batch, kClasses}, logits.first(batch * kClasses)));
}

// Stands in for a server's worker, whose requests have from one image to the largest batch.
void work(const tenscope::Model& model, tenscope::RollingProfile& rolling, uint64_t seed) {
  const std::vector<float> images = Tensor::random({kLargestBatch, kImageValues}, seed).to_vector();
  std::vector<float> logits(kLargestBatch * kClasses);
  for (int i = 0; i < kRequestsPerWorker; ++i) {
    const int64_t batch = 1 + i % kLargestBatch;
    tenscope::Request request;
    answer(model, std::span(images).first(batch * kImageValues), logits);
    // The profile could also go to the log, say for a request that was slow.
    rolling.add(request.close());
  }
}

void print_row(std::string_view name, const tenscope::Percentiles& values, double unit = 1) {
  std::cout << std::left << std::setw(36) << name << std::right << std::setw(9) << values.samples
            << std::fixed << std::setprecision(2) << std::setw(9) << values.p50 / unit
            << std::setw(9) << values.p90 / unit << std::setw(9) << values.max / unit << '\n';
}

void print(const tenscope::RollingSummary& summary) {
  std::cout << summary.requests << " requests served\n"
            << std::setw(72) << "requests      p50      p90      max" << '\n';
  print_row("latency, ms", summary.latency_ms);
  print_row("peak memory, MiB", summary.peak_bytes, 1 << 20);
  for (const auto& scope : summary.scopes) print_row(scope.name + ", ms", scope.time_ms);
  for (const auto& op : std::span(summary.ops).first(std::min<size_t>(5, summary.ops.size()))) {
    print_row(op.name + ", ms", op.time_ms);
  }
}

}  // namespace

int main() try {
  // The workers share the weights, and each keeps to its own thread.
  const auto model = tenscope::load_model("resnet18", {.threads = 1});
  // After this, no run of this batch or a smaller one allocates or packs.
  model.prepare({kLargestBatch, 3, kSide, kSide}, kWorkers);

  tenscope::RollingProfile rolling(/*window=*/40);
  std::vector<std::future<void>> workers(kWorkers);
  for (int i = 0; i < kWorkers; ++i) {
    workers[i] = std::async(std::launch::async, [&, i] { work(model, rolling, i); });
  }
  for (auto& worker : workers) worker.get();
  if (const auto summary = rolling.summary()) print(*summary);
} catch (const tenscope::Error& error) {
  std::cerr << "serve: " << error.what() << '\n';
  return 1;
}
