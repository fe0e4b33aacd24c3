// call_loop MODEL CALLERS SIZE...
// The C++ side of overhead.py. For each number of seconds on its standard input, it runs the model
// in a loop on each caller, and prints the calls a second.
#include <chrono>
#include <future>
#include <iostream>

#include "tenscope/model.hpp"

int main(int argc, char** argv) try {
  using Clock = std::chrono::steady_clock;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const tenscope::Model model = tenscope::load_model(arguments.at(0), {.threads = 1});
  tenscope::Shape shape;
  for (size_t i = 2; i < arguments.size(); ++i) shape.push_back(std::stoi(arguments[i]));
  const tenscope::Tensor input = tenscope::Tensor::random(shape);
  for (double seconds = 0; std::cin >> seconds;) {
    const auto calls_a_second = [&] {
      const Clock::time_point start = Clock::now();
      for (double calls = 1;; ++calls) {
        model.run(input);
        const double elapsed = std::chrono::duration<double>(Clock::now() - start).count();
        if (elapsed >= seconds) return calls / elapsed;
      }
    };
    std::vector<std::future<double>> callers(std::stoi(arguments.at(1)));
    for (std::future<double>& caller : callers)
      caller = std::async(std::launch::async, calls_a_second);
    double total = 0;
    for (std::future<double>& caller : callers) total += caller.get();
    std::cout << total << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
