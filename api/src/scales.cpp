#include "tenscope/scales.hpp"

#include "calibration.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/scales_file.hpp"
#include "tenscope/report.hpp"

namespace tenscope {

using namespace detail;

Int8Scales::Int8Scales(ScaleTable table) : table_(std::make_shared<ScaleTable>(std::move(table))) {}

Int8Scales Int8Scales::calibrate(const Model& model, const std::filesystem::path& samples) {
  const Dataset data =
      Dataset::open(samples, {ModelAccess::network(model), model.preprocessing().size});
  return Int8Scales(calibrated_scales({model, ModelAccess::options(model).threads}, data));
}

Int8Scales Int8Scales::calibrate(const Model& model, const NamedTensors& samples) {
  std::vector<Tensor> stacked;
  append_in_order(samples, model.input_names(), "input", stacked);
  const Dataset data = Dataset::of(ModelAccess::network(model), std::move(stacked));
  return Int8Scales(calibrated_scales({model, ModelAccess::options(model).threads}, data));
}

Int8Scales Int8Scales::load(const std::filesystem::path& path) {
  return Int8Scales(read_scales(path));
}

void Int8Scales::save(const std::filesystem::path& path) const { write_file(path, to_json()); }

std::string Int8Scales::to_json() const { return scales_as_json(*table_); }

int64_t Int8Scales::samples() const { return table_->samples; }

std::vector<std::string> Int8Scales::float_layers() const {
  return {table_->float_layers.begin(), table_->float_layers.end()};
}

Int8Scales Int8Scales::with_float_layers(const std::vector<std::string>& names) const {
  ScaleTable table = *table_;
  table.float_layers = {names.begin(), names.end()};
  return Int8Scales(std::move(table));
}

}  // namespace tenscope
