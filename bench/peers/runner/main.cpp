// tenscope's side of the peer comparison. It answers the commands that worker.py describes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <optional>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/onnx.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/error.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope {
namespace {

using Clock = std::chrono::steady_clock;

double ms_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

constexpr int64_t kTokens = 128;

template <class T>
Tensor read_raw(const char* path, const Shape& shape) {
  Tensor tensor = Tensor::empty(shape, detail::dtype_of<T>());
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(tensor.data<T>().data()), tensor.bytes())) {
    throw InvalidInput(fmt::format("{}: cannot read {} bytes", path, tensor.bytes()));
  }
  return tensor;
}

// As subjects.py reads them.
NamedTensors read_inputs(const std::string& name, const char* file, const char* path,
                         int64_t batch) {
  if (std::string_view(path).ends_with(".inputs")) {
    const Model model = load_model(file);
    NamedTensors inputs;
    for (const std::string& input : model.input_names()) inputs[input] = load_tensor(path, input);
    return inputs;
  }
  if (name == "minilm") {
    const Tensor ids = read_raw<int64_t>(path, {batch, kTokens});
    return {{"input_ids", ids},
            {"attention_mask", Tensor::full(ids.shape(), 1).to(DType::i64)},
            {"token_type_ids", Tensor::zeros(ids.shape()).to(DType::i64)}};
  }
  return {{"images", read_raw<float>(path, {batch, 3, 224, 224})}};
}

class Runner {
 public:
  /// MODEL FILE INPUT OUTPUT BATCH THREADS, and for int8 the samples to calibrate on.
  Runner(const char* kernels, std::span<char*> arguments)
      : name_(arguments[0]),
        options_{.kernels = kernels, .threads = std::stoi(arguments[5])},
        output_path_(arguments[3]),
        inputs_(read_inputs(name_, arguments[1], arguments[2], std::stoll(arguments[4]))) {
    if (detail::is_onnx_path(arguments[1])) {
      name_ = arguments[1];
    } else {
      options_.weights = arguments[1];
      inputs_ = {{"input", inputs_.at("images")}};
    }
    if (arguments.size() < 7) return;
    options_.scales =
        Int8Scales::calibrate(load_model(name_, options_), std::filesystem::path(arguments[6]));
    options_.precision = "int8";
  }

  std::string answer(const std::string& command) {
    if (command == "version") return version();
    if (command == "load") return fmt::to_string(load_ms());
    if (command == "added_weight_bytes") return fmt::to_string(added_weight_bytes());
    if (command.starts_with("run ")) return run_for(std::stod(command.substr(4)));
    if (command.starts_with("each ")) return run_each(command.substr(5));
    throw InvalidInput(fmt::format("unknown command {}", in_quotes(command)));
  }

 private:
  std::string version() const {
    const Report report = detail::new_report();
    return fmt::format(
        "{} ({}, {})", report.tenscope_version,
        options_.kernels == "tuned" ? detail::int8_targets().front() : options_.kernels,
        report.machine.compiler);
  }

  double load_ms() {
    const auto start = Clock::now();
    outputs_ = model_.emplace(load_model(name_, options_)).run_named(inputs_);
    const double ms = ms_since(start);
    const Tensor output = outputs_.at(model_->output_names().front()).to(DType::f32);
    std::ofstream file(output_path_, std::ios::binary);
    if (!file.write(reinterpret_cast<char*>(output.data().data()), output.bytes()).flush()) {
      throw InvalidInput(fmt::format("{}: cannot be written", output_path_));
    }
    return ms;
  }

  std::string run_for(double turn_ms) const {
    if (!model_) throw InvalidInput("\"load\" must come before \"run\"");
    std::vector<double> times_ms;
    const auto turn = Clock::now();
    do {
      const auto start = Clock::now();
      model_->run_named(inputs_, outputs_);
      times_ms.push_back(ms_since(start));
    } while (ms_since(turn) < turn_ms);
    return fmt::to_string(fmt::join(times_ms, " "));
  }

  std::string run_each(const std::string& path) const {
    if (!model_) throw InvalidInput("\"load\" must come before \"each\"");
    const Tensor& input = inputs_.at(model_->input_names().front());
    const Tensor& output = outputs_.at(model_->output_names().front());
    std::ifstream samples(path, std::ios::binary);
    std::ofstream results(output_path_, std::ios::binary);
    int64_t count = 0;
    for (; samples.read(reinterpret_cast<char*>(detail::address_of(input)), input.bytes());
         ++count) {
      model_->run_named(inputs_, outputs_);
      results.write(reinterpret_cast<char*>(output.data().data()), output.bytes());
    }
    if (!results.flush()) throw InvalidInput(fmt::format("{}: cannot be written", output_path_));
    return std::to_string(count);
  }

  /// What the packed weights take beyond the parameters, in a model loaded for the purpose.
  int64_t added_weight_bytes() const {
    Profiler profiler;
    const Profiler::Binding binding(profiler);
    const Model model = load_model(name_, options_);
    model.run_named(inputs_);
    profiler.reset();
    const Report report = profiler.report();
    const auto& memory = report.results.at(0).memory_bytes;
    if (!memory) throw Unavailable("the profiler saw no weights");
    return memory->weights - model.parameters() * size_in_bytes(DType::f32);
  }

  std::string name_;
  ModelOptions options_;
  std::string output_path_;
  NamedTensors inputs_;
  NamedTensors outputs_;
  std::optional<Model> model_;
};

}  // namespace
}  // namespace tenscope

int main(int argc, char** argv) try {
  if (argc != 8 && argc != 9) {
    std::cerr << "usage: peer_runner KERNELS MODEL WEIGHTS INPUT OUTPUT BATCH THREADS [SAMPLES]\n";
    return 2;
  }
  tenscope::Runner runner(argv[1], {argv + 2, argv + argc});
  std::cout << "ready\n" << std::flush;
  for (std::string command; std::getline(std::cin, command);) {
    std::cout << runner.answer(command) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
