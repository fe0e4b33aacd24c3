// Loading and running models, and preparing pictures for them.
#include <mutex>

#include "bindings.hpp"

namespace tenscope::python {
namespace {

using Arrays = std::map<std::string, nb::object>;

NamedTensors tensors_from(const Arrays& arrays) {
  NamedTensors tensors;
  for (const auto& [name, array] : arrays) tensors[name] = tensor_from(array);
  return tensors;
}

template <class Work>
auto without_gil(Work work) {
  const ReleasedGil released;
  return work();
}

nb::object run_one(const Model& model, nb::handle array, nb::handle out) {
  const Tensor input = tensor_from(array);
  if (out.is_none()) return array_from(without_gil([&] { return model.run(input); }));
  const Tensor output = tensor_from(out);
  without_gil([&] { model.run(input, output); });
  return nb::borrow(out);
}

nb::dict run_named(const Model& model, const Arrays& arrays, const std::optional<Arrays>& out) {
  const NamedTensors inputs = tensors_from(arrays);
  NamedTensors outputs = tensors_from(out.value_or(Arrays()));
  without_gil([&] {
    if (out) return model.run_named(inputs, outputs);
    outputs = model.run_named(inputs);
  });
  nb::dict results;
  for (const std::string& name : model.output_names()) {
    results[as_str(name)] = out ? out->at(name) : array_from(outputs.at(name));
  }
  return results;
}

/// A `Preprocessor` that Python's threads may share.
class SharedPreprocessor {
 public:
  explicit SharedPreprocessor(const Model& model) : prepare_(model.preprocessing()) {}

  template <class Picture>
  void operator()(const Picture& picture, nb::handle out) {
    const Tensor input = tensor_from(out);
    const ReleasedGil released;
    const std::lock_guard lock(mutex_);
    prepare_(picture, input);
  }

 private:
  std::mutex mutex_;
  Preprocessor prepare_;
};

using Picture = nb::ndarray<const uint8_t, nb::ndim<3>, nb::device::cpu>;

Pixels pixels_of(const Picture& picture, bool blue_first) {
  using enum Pixels::Format;
  const std::array formats = {grey, grey_alpha, blue_first ? bgr : rgb, blue_first ? bgra : rgba};
  const int64_t height = picture.shape_ptr()[0];
  const int64_t width = picture.shape_ptr()[1];
  const int64_t channels = picture.shape_ptr()[2];
  const int64_t row_bytes = height > 1 ? picture.stride(0) : width * channels;
  if (channels < 1 || channels > std::ssize(formats) || picture.size() == 0 ||
      (channels > 1 && picture.stride(2) != 1) || (width > 1 && picture.stride(1) != channels) ||
      row_bytes < width * channels) {
    throw InvalidInput(
        "a picture is [height, width, channels], with 1 to 4 channels, which come last");
  }
  return {{picture.data(), static_cast<size_t>((height - 1) * row_bytes + width * channels)},
          height,
          width,
          formats.at(channels - 1),
          row_bytes};
}

void bind_options(nb::module_& module) {
  nb::class_<ModelOptions>(module, "ModelOptions")
      .def(nb::init())
      .def_rw("weights", &ModelOptions::weights)
      .def_rw("seed", &ModelOptions::seed)
      .def_rw("device", &ModelOptions::device)
      .def_rw("kernels", &ModelOptions::kernels)
      .def_rw("precision", &ModelOptions::precision)
      .def_rw("threads", &ModelOptions::threads)
      .def_rw("eager", &ModelOptions::eager)
      .def_rw("tune", &ModelOptions::tune)
      .def("load_scales", [](ModelOptions& self, const std::filesystem::path& file) {
        self.scales = Int8Scales::load(file);
      });
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_options(module);
  nb::class_<Model>(module, "Model")
      .def_prop_ro("name", [](const Model& self) { return as_str(self.name()); })
      .def_prop_ro("input_names", &Model::input_names)
      .def_prop_ro("output_names", &Model::output_names)
      .def_prop_ro("labels", &Model::labels)
      .def_prop_ro("warnings", &Model::warnings)
      .def_prop_ro("image_size",
                   [](const Model& self) {
                     return std::pair(self.preprocessing().size.height,
                                      self.preprocessing().size.width);
                   })
      .def("with_name", &Model::with_name)
      .def("run", run_one, nb::arg().none(), nb::arg().none())
      .def("run_named", run_named, nb::arg(), nb::arg().none())
      .def(
          "save_scales",
          [](const Model& self, const std::filesystem::path& samples,
             const std::filesystem::path& file) {
            check_writable(file);
            Int8Scales::calibrate(self, samples).save(file);
          },
          WithoutGil());
  module.def(
      "load_model",
      [](const std::filesystem::path& name, const ModelOptions& options) {
        return load_model(name.native(), options);
      },
      WithoutGil());

  nb::class_<SharedPreprocessor>(module, "Preprocessor")
      .def(nb::init<const Model&>())
      .def("from_pixels", [](SharedPreprocessor& self, const Picture& picture, bool bgr,
                             nb::handle out) { self(pixels_of(picture, bgr), out); })
      .def("from_encoded", [](SharedPreprocessor& self, const nb::bytes& file, nb::handle out) {
        self(std::span(static_cast<const uint8_t*>(file.data()), file.size()), out);
      });
}

}  // namespace tenscope::python
