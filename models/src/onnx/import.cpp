// From a file to a network: what the model declares, and the function that runs it.
#include <deque>
#include <mutex>

#include "checkpoint/photo_configs.hpp"
#include "file_kind.hpp"
#include "onnx/errors.hpp"
#include "onnx/lowering.hpp"
#include "tenscope/detail/onnx.hpp"

namespace tenscope::detail {
namespace onnx {
namespace {

// Keeps the first stages of recent input shapes, so that an eager run replays only the ops that
// remain after folding, on the same constants each time.
class FirstStages {
 public:
  explicit FirstStages(ModelFile model) : model_(std::make_shared<ModelFile>(std::move(model))) {}

  Stage for_types(const std::vector<TensorType>& types) {
    constexpr size_t kMostStages = 32;
    const std::lock_guard lock(mutex_);
    for (const auto& [inputs, stage] : stages_) {
      if (inputs == types) return stage;
    }
    stages_.emplace_front(types, lower_model(model_, types));
    if (stages_.size() > kMostStages) stages_.pop_back();
    return stages_.front().second;
  }

 private:
  std::shared_ptr<const ModelFile> model_;
  std::mutex mutex_;
  std::deque<std::pair<std::vector<TensorType>, Stage>> stages_;
};

ModelFile read_or_explain(const std::shared_ptr<const InputFile>& file) {
  try {
    return read_model_file(file);
  } catch (const Refusal&) {
    if (const auto kind = recognise_file(file->head(kFileHeadBytes))) {
      refuse("is {}, not an ONNX model", *kind);
    }
    throw;
  }
}

}  // namespace
}  // namespace onnx

bool is_onnx_path(std::string_view name) {
  constexpr std::string_view kSuffix = ".onnx";
  const auto same = [](char given, char lower) { return (given | ' ') == lower; };
  return name.size() >= kSuffix.size() &&
         std::ranges::equal(name.substr(name.size() - kSuffix.size()), kSuffix, same);
}

Network import_onnx(const std::filesystem::path& path, const CustomNodes& custom) {
  using namespace onnx;
  const auto file = std::make_shared<const InputFile>(path);
  try {
    ModelFile model = read_or_explain(file);
    std::erase_if(model.functions, [&](const auto& it) { return custom.contains(it.first.first); });
    inline_functions(model);
    link_nodes(model);
    const std::vector<std::string> unused = assign_custom_ops(model, custom);
    require_support(model);
    describe_nodes(model);
    Network network = declarations_of(model);
    network.name = path.stem().string();
    network.weights_source = path.string();
    if (!unused.empty()) {
      network.warnings.push_back(
          fmt::format("No node or op type is named {}, so that custom op is not used.",
                      some_in_quotes(unused)));
    }
    read_configs_beside(path, network);
    network.set_stages(
        std::bind_front(&FirstStages::for_types, std::make_shared<FirstStages>(std::move(model))));
    return network;
  } catch (const Refusal& refusal) {
    file->reject(refusal.what());
  }
}

}  // namespace tenscope::detail
