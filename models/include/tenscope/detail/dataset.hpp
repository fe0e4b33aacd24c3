// Samples for calibrating and for scoring, which are read a batch at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "tenscope/detail/signature.hpp"

namespace tenscope::detail {

/// A handle: copies and subsets share their source.
class Dataset {
 public:
  struct Options {
    const Network& network;
    /// Of photos.
    Size2d size;
    /// How many classes the model has, if labels are wanted; 0 for a model that is no classifier.
    std::optional<int64_t> classes = {};
  };

  /// A folder of photos, or a safetensors file. Reads no sample yet. Throws `InvalidInput` if there
  /// are none, if they do not suit the model, or for a label that matches no class.
  static Dataset open(const std::filesystem::path& path, const Options& options);
  /// The model's inputs, each with the samples stacked along its first axis. One that has no batch
  /// serves all samples as it is.
  static Dataset of(const Network& network, std::vector<Tensor> stacked);
  /// One sample, which is a whole batch of inputs.
  static Dataset one_batch(std::vector<Tensor> inputs);

  int64_t size() const { return std::ssize(indices_); }
  bool has_labels() const { return !source_->labels.empty(); }
  int64_t label(int64_t sample) const { return source_->labels[indices_[sample]]; }
  const std::vector<std::string>& warnings() const { return source_->warnings; }

  /// `count` samples from all over the set, and the others.
  std::pair<Dataset, Dataset> split(int64_t count) const;

  /// The model's inputs, for so many samples.
  Signature::Types types(int64_t batch) const;
  /// Calls `use(inputs, first, count)` for each batch. The last is filled up with its first sample.
  void for_each_batch(int64_t batch,
                      const std::function<void(Inputs, int64_t first, int64_t count)>& use) const;

  struct Source {
    int64_t size = 0;
    /// Of a batch of one.
    Signature::Types types;
    /// Gives an input of one sample, in that type.
    std::function<Tensor(size_t input, int64_t index)> read;
    /// By their index, the inputs that have no batch.
    std::map<size_t, Tensor> shared;
    /// One for each sample, or none.
    std::vector<int64_t> labels;
    std::vector<std::string> warnings;
  };

 private:
  explicit Dataset(Source source);

  std::shared_ptr<const Source> source_;
  std::vector<int64_t> indices_;
};

}  // namespace tenscope::detail
