// Classifies a photo, and prints where the time and memory of that went.
//
//   classify photo.jpg resnet50 resnet-50/
//
// The last argument is a safetensors file or a model's folder. Without it the weights are random,
// which gives a true profile and meaningless classes.
#include <iomanip>
#include <iostream>
#include <tenscope/tenscope.hpp>

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: classify PHOTO MODEL [WEIGHTS]\n";
    return 2;
  }
  // A session counts the memory that is taken while it is bound, so it comes before the weights.
  tenscope::Profiler profiler({.name = argv[2]});
  const tenscope::Profiler::Binding binding(profiler);

  const auto model = tenscope::load_model(argv[2], {.weights = argc == 4 ? argv[3] : ""});
  const auto photo = tenscope::load_images({argv[1]}, model.preprocessing());
  model.prepare(photo.shape());
  profiler.reset();  // forgets the time spent on reading and packing the weights

  const auto logits = [&] {
    const tenscope::Profiler::Run run(profiler);
    return model.run(photo);
  };
  const auto classes = tenscope::top_classes(model, logits());
  for (const auto& [index, label, probability] : classes.front()) {
    std::cout << std::fixed << std::setprecision(1) << std::setw(5) << 100 * probability << "%  "
              << (label.empty() ? "class " + std::to_string(index) : label) << '\n';
  }
  std::cout << '\n' << profiler.report();
} catch (const tenscope::Error& error) {
  std::cerr << "classify: " << error.what() << '\n';
  return 1;
}
