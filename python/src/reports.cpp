// Sweeps, their reports, and comparisons of those.
#include "bindings.hpp"

namespace tenscope::python {
namespace {

/// A sweep's options, with the flag that ends it.
struct Sweep : SweepOptions {
  std::atomic<bool> stopped = false;
};

using Sizes = std::map<std::string, std::vector<int64_t>>;

void set_sizes(Sweep& sweep, const std::vector<std::pair<int64_t, int64_t>>& images,
               const std::vector<Sizes>& shape_sets) {
  for (const auto& [height, width] : images) sweep.input_sizes.emplace_back(height, width);
  for (const Sizes& sizes : shape_sets) {
    NamedShapes& shapes = sweep.shape_sets.emplace_back();
    for (const auto& [name, shape] : sizes) shapes[name] = Shape(shape);
  }
}

/// The files in `folder` are gone by the time anyone reads the report.
void forget_files_in(Report& report, const std::string& folder) {
  const auto is_there = [&](const std::string& text) { return text.starts_with(folder); };
  for (Result& result : report.results) {
    if (is_there(result.weights_source)) result.weights_source = "a PyTorch module";
    if (result.reproduction && std::ranges::any_of(result.reproduction->arguments, is_there)) {
      result.reproduction.reset();
    }
  }
}

Breakdown breakdown_named(const std::optional<std::string>& name) {
  if (!name) return Breakdown::automatic;
  using enum Breakdown;
  const std::map<std::string, Breakdown> all = {
      {"op", op}, {"layer", layer}, {"kind", kind}, {"line", line}, {"none", none}};
  if (all.contains(*name)) return all.at(*name);
  throw InvalidInput("by takes op, layer, kind, line or none, not " + in_quotes(*name));
}

void bind_sweep(nb::module_& module) {
  nb::class_<Budget>(module, "Budget")
      .def(nb::init<std::optional<double>, double, std::optional<int64_t>, std::optional<double>>(),
           nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg().none());
  nb::class_<Sweep>(module, "Sweep")
      .def(nb::init())
      .def_rw("batch_sizes", &Sweep::batch_sizes)
      .def_rw("devices", &Sweep::devices)
      .def_rw("threads", &Sweep::threads)
      .def_rw("concurrency", &Sweep::concurrency)
      .def_rw("precisions", &Sweep::precisions)
      .def_rw("kernels", &Sweep::kernels)
      .def_rw("rates", &Sweep::rates)
      .def_rw("warmup", &Sweep::warmup)
      .def_rw("iterations", &Sweep::iterations)
      .def_rw("max_time_s", &Sweep::max_time_s)
      .def_rw("budget", &Sweep::budget)
      .def_rw("label", &Sweep::label)
      .def_rw("data", &Sweep::data)
      .def_rw("calibration", &Sweep::calibration)
      .def_rw("measure_all", &Sweep::measure_all)
      .def("set_sizes", set_sizes)
      .def("set_input", [](Sweep& self, const std::string& name,
                           nb::handle array) { self.inputs[name] = tensor_from(array); })
      .def("stop", [](Sweep& self) { self.stopped = true; })
      .def(
          "run",
          [](Sweep& self, const std::vector<Model>& models) {
            self.stop = &self.stopped;
            return profile(models, self);
          },
          WithoutGil());
}

void bind_comparison(nb::module_& module) {
  using Limit = std::optional<double>;
  nb::class_<CompareOptions>(module, "CompareOptions")
      .def(nb::init<Limit, Limit, Limit, Limit, Limit>(), nb::arg().none(), nb::arg().none(),
           nb::arg().none(), nb::arg().none(), nb::arg().none());
  nb::enum_<Change::Verdict>(module, "Verdict")
      .value("slower", Change::Verdict::slower)
      .value("faster", Change::Verdict::faster)
      .value("unchanged", Change::Verdict::unchanged)
      .value("inconclusive", Change::Verdict::inconclusive);
  nb::enum_<Comparison::Gate>(module, "Gate")
      .value("none", Comparison::Gate::none)
      .value("passed", Comparison::Gate::passed)
      .value("failed", Comparison::Gate::failed)
      .value("too_noisy", Comparison::Gate::too_noisy);
  nb::class_<Change>(module, "Change")
      .def_ro("name", &Change::name)
      .def_prop_ro("verdict",
                   [](const Change& self) { return nb::cast(self.verdict).attr("name"); })
      .def_ro("old_ms", &Change::old_ms)
      .def_ro("new_ms", &Change::new_ms)
      .def_ro("percent", &Change::percent)
      .def_ro("low_percent", &Change::low_percent)
      .def_ro("high_percent", &Change::high_percent);
  nb::class_<Comparison>(module, "Comparison")
      .def_prop_ro("gate", [](const Comparison& self) { return nb::cast(self.gate).attr("name"); })
      .def_ro("reasons", &Comparison::reasons)
      .def_ro("changes", &Comparison::changes)
      .def("to_text", [](const Comparison& self) { return to_text(self); })
      .def("to_markdown", [](const Comparison& self) { return to_markdown(self); })
      .def("to_html", [](const Comparison& self) { return to_html(self); });
  module.def(
      "compare",
      [](const std::vector<Report>& before, const std::vector<Report>& after,
         CompareOptions options, std::string_view as_model) {
        options.as_model = as_model;
        return compare(before, after, options);
      },
      WithoutGil());
}

}  // namespace

void bind_reports(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def_static("load", &Report::load, WithoutGil())
      .def_static("from_json", &report_from_json, WithoutGil())
      .def("save", &Report::save, WithoutGil())
      .def("forget_files_in", forget_files_in)
      .def("to_json",
           [](const Report& self, bool full) { return full ? to_full_json(self) : to_json(self); })
      .def("to_html", [](const Report& self) { return to_html(self); })
      .def("to_markdown", [](const Report& self) { return to_markdown(self); })
      .def(
          "to_text",
          [](const Report& self, const std::optional<std::string>& by, std::optional<int> rows) {
            return to_text(self, {breakdown_named(by), rows});
          },
          nb::arg().none(), nb::arg().none());
  module.def("load_reports", &load_reports, WithoutGil());
  bind_sweep(module);
  bind_comparison(module);
}

}  // namespace tenscope::python
