#include "flags.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "nearest_name.hpp"
#include "tenscope/error.hpp"
#include "values.hpp"

namespace tenscope::cli {
namespace {

void warn_of_repeat(std::string_view what, std::string_view earlier, std::string_view later) {
  print_warning(fmt::format("{} is given more than once: {} replaces {}", what, in_quotes(later),
                            in_quotes(earlier)));
}

// Flags take their values as text, so that values.cpp words every error.
class Flags {
 public:
  Flags(CLI::App& app, std::string group) : app_(app), group_(std::move(group)) {}

  using Take = std::function<void(const std::string& flag, const std::string& text)>;

  /// A flag with one value. If it is repeated, the last one holds.
  void add(const std::string& flag, const char* value_name, const std::string& help,
           const Take& take) {
    repeatable(flag, value_name, help,
               [take, last = std::string()](auto& name, auto& text) mutable {
                 take(name, text);
                 if (!last.empty() && last != text) warn_of_repeat(name, last, text);
                 last = text;
               });
  }

  /// `take` gets each use of the flag in turn.
  void repeatable(const std::string& flag, const char* value_name, const std::string& help,
                  const Take& take) {
    const auto take_all = [flag, take](const CLI::results_t& texts) {
      for (const std::string& text : texts) {
        if (text.empty() && flag != "--label") throw InvalidInput(flag + " needs a value");
        if (text.starts_with("--"))
          throw InvalidInput(fmt::format("{} needs a value before {}", flag, text));
        take(flag, text);
      }
      return true;
    };
    app_.add_option(flag, take_all, help)
        ->type_name(value_name)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->group(group_);
  }

  template <class Path>
  void path(const char* flag, const char* value_name, const char* help, Path& target) {
    add(flag, value_name, help, [&target](auto&, auto& value) { target = parse_path(value); });
  }

  template <class Number>
  void number(const char* flag, const char* help, std::optional<Number>& target) {
    add(flag, "N", help,
        [&target](auto& name, auto& value) { target = parse_number<Number>(name, value); });
  }

  template <class Item>
  void list(const char* flag, const char* help, std::vector<Item>& target) {
    constexpr bool kNumbers = std::is_integral_v<Item>;
    repeatable(flag, kNumbers ? "N,N" : "A,B", help, [&target](auto& name, auto& value) {
      for (const std::string& item : parse_list(name, value)) {
        if constexpr (kNumbers) {
          target.push_back(parse_listed_number<Item>(name, item));
        } else {
          target.push_back(lowercase(item));
        }
      }
    });
  }

  /// Also takes the words that follow its value, as a shell's pattern gives them.
  void paths(const char* flag, const char* help, std::vector<std::filesystem::path>& target) {
    repeatable(flag, "PATH", help,
               [&target](auto&, auto& text) { target.emplace_back(parse_path(text)); });
    app_.get_option(flag)->allow_extra_args();
  }

  void toggle(const char* flag, const char* help, const std::function<void()>& set) {
    app_.add_flag_callback(flag, set, help)->group(group_);
  }

 private:
  CLI::App& app_;
  std::string group_;
};

// Whose path may hold commas.
bool is_one_path(const std::string& text) {
  std::error_code no_such_file;
  return std::filesystem::exists(text, no_such_file);
}

void add_shapes(ShapeLists& lists, const std::string& flag, const std::string& text) {
  const auto spelled = [](const std::vector<Shape>& shapes) {
    std::string all;
    for (const Shape& shape : shapes) all += (all.empty() ? "" : ", ") + to_string(shape);
    return all;
  };
  for (auto& [name, shapes] : parse_shape_lists(flag, text)) {
    if (const auto known = lists.find(name); known != lists.end() && known->second != shapes) {
      warn_of_repeat(flag + " " + in_quotes(name), spelled(known->second), spelled(shapes));
    }
    lists[name] = std::move(shapes);
  }
}

void add_photo_flags(CLI::App& app, Request& request) {
  Flags photos(app, "Photos");
  photos.paths("--image", "JPEG or PNG files, or folders of them, as the input",
               request.sweep.images);
  photos.path("--labels", "FILE", "The classes' names, one on each line [the config's]",
              request.labels);
  const auto change = [&]<class Value>(Value Preprocessing::*field, Value value) {
    request.preprocessing.emplace_back([=](Preprocessing& it) { it.*field = value; });
  };
  photos.add("--rescale", "X",
             "A channel is (value * rescale - mean) / std [the config's, or 1/255]",
             [=](auto& flag, auto& text) {
               change(&Preprocessing::rescale, static_cast<float>(parse_ratio(flag, text)));
             });
  photos.add("--mean", "R,G,B", "[the config's, or ImageNet's]", [=](auto& flag, auto& text) {
    change(&Preprocessing::mean, parse_channels(flag, text));
  });
  photos.add("--std", "R,G,B", "[the config's, or ImageNet's]", [=](auto& flag, auto& text) {
    change(&Preprocessing::std, parse_channels(flag, text));
  });
  photos.add("--crop-fraction", "X", "What the centre crop keeps [the config's, or 0.875]",
             [=](auto& flag, auto& text) {
               change(&Preprocessing::crop_fraction, parse_ratio(flag, text));
             });
  photos.toggle("--squash", "Scale each side on its own, whatever the aspect ratio",
                [=] { change(&Preprocessing::squash, true); });
  photos.add(
      "--filter", "NAME", "nearest, bilinear, bicubic or lanczos [the config's, or bilinear]",
      [=](auto& flag, auto& text) { change(&Preprocessing::filter, parse_filter(flag, text)); });
}

void add_sweep_flags(CLI::App& app, Request& request) {
  SweepOptions& sweep = request.sweep;
  Flags what(app, "What to run");
  what.repeatable(
      "--model", "A,B",
      "Names from --list-models, all, model folders or .onnx files [resnet18,resnet50,vit_b_16]",
      [&](auto& flag, auto& text) {
        if (is_one_path(parse_path(text))) return request.models.push_back(parse_path(text));
        for (const std::string& name : parse_list(flag, text)) {
          request.models.push_back(parse_path(name));
        }
      });
  what.list("--device", "cpu, cuda, cuda:N or all [cpu]", sweep.devices);
  what.list("--batch-sizes", "[1,4 on the CPU; 1,8,32,128 on CUDA]", sweep.batch_sizes);
  what.list("--threads", "[the cores that affinity and the cgroup quota allow]", sweep.threads);
  what.list("--concurrency", "Callers at once, each with --threads threads [1]", sweep.concurrency);
  what.repeatable("--rate", "X,X",
                  "Poisson arrivals a second, which the callers serve from a queue",
                  [&](auto& flag, auto& text) {
                    for (const std::string& item : parse_list(flag, text))
                      sweep.rates.push_back(parse_rate(flag, item));
                  });
  what.toggle("--measure-all",
              "Also what is too large to fit the budget [skipped with --rate or --data]",
              [&] { sweep.measure_all = true; });
  what.list("--precision", "fp32; int8 on the CPU; tf32, fp16 or bf16 on a GPU [fp32]",
            sweep.precisions);
  what.list("--kernels", "tuned, blas, or tuned:TARGET for one SIMD target [tuned]", sweep.kernels);
  what.toggle("--eager", "Op by op, without fusion or a memory plan",
              [&] { request.model.eager = true; });
  what.toggle("--tune", "Pick the CPU's kernels by timing them, and remember",
              [&] { request.model.tune = true; });
  what.add("--tuning-file", "FILE", "The same, with the choices kept in this file [in ~/.cache]",
           [&](auto&, auto& text) {
             request.model.tune = true;
             request.model.tuning_file = parse_path(text);
           });

  Flags time(app, "How long");
  time.number("--warmup", "Untimed runs before the samples [by time]", sweep.warmup);
  time.number("--iterations", "Timed runs [by time]", sweep.iterations);
  time.number("--max-time", "Seconds of sampling per configuration, five samples at least [2]",
              sweep.max_time_s);

  Flags data(app, "Weights and input");
  data.path("--weights", "PATH", "A safetensors file or model folder, for one --model [random]",
            request.model.weights);
  data.add("--seed", "N", "Of random weights and input [0]",
           [&](auto& flag, auto& text) { request.model.seed = parse_number<int64_t>(flag, text); });
  data.add("--input-size", "N|HxW,...", "The sizes of the images [224]",
           [&](auto& flag, auto& text) {
             sweep.input_sizes.clear();
             for (const std::string& item : parse_list(flag, text))
               sweep.input_sizes.push_back(parse_size(flag, item));
           });
  data.repeatable("--shape", "NAME=1x128,...",
                  "The sizes of an ONNX model's input or free dimension; repeatable",
                  [&](auto& flag, auto& text) { add_shapes(request.shapes, flag, text); });
  data.path("--input", "FILE",
            "Safetensors with \"input\" (normalised NCHW images), or with an ONNX model's inputs",
            request.input);
  data.path("--save-output", "FILE", "Write \"output\", or an ONNX model's outputs, as safetensors",
            request.save_output);
  data.add("--label", "TEXT", "Kept in the report, such as a commit",
           [&](auto&, auto& text) { sweep.label = text; });

  add_photo_flags(app, request);

  Flags accuracy(app, "Accuracy and int8");
  accuracy.path("--data", "PATH",
                "Samples to score: a folder of photos, or safetensors of stacked inputs",
                sweep.data);
  accuracy.path("--calibrate", "PATH", "Samples for int8's scales, likewise [some of --data]",
                sweep.calibration);
  accuracy.path("--save-scales", "FILE", "Write int8's scales, for one --model",
                request.save_scales);
  accuracy.path("--scales", "FILE", "Use saved scales in place of calibrating", request.scales);
}

void add_output_flags(CLI::App& app, OutputRequest& outputs) {
  Flags flags(app, "Reports");
  flags.add("--by", "GROUP",
            "Each result in full, by op, layer, kind or line; or none [kind, for one result]",
            [&](auto& flag, auto& text) {
              const std::map<std::string, Breakdown> names = {{"op", Breakdown::op},
                                                              {"layer", Breakdown::layer},
                                                              {"kind", Breakdown::kind},
                                                              {"line", Breakdown::line},
                                                              {"none", Breakdown::none}};
              const auto found = names.find(lowercase(text));
              if (found == names.end()) {
                throw InvalidInput(fmt::format("{} takes op, layer, kind, line or none, not {}",
                                               flag, in_quotes(text)));
              }
              outputs.text.by = found->second;
            });
  flags.number("--rows", "The most rows of the breakdown; 0 for all", outputs.text.rows);
  for (const Format& format : formats()) {
    if (format.flag.empty()) continue;
    flags.add(std::string(format.flag), "FILE", std::string(format.help),
              [&](auto&, auto& text) { outputs.files[format.flag] = parse_path(text); });
  }
  flags.toggle("--full-json", "Keep every sample and row in the JSON, however many",
               [&] { outputs.full_json = true; });
  flags.path("--output-dir", "FOLDER", "Write every report into this folder", outputs.folder);
}

void add_budget_flags(CLI::App& app, Request& request) {
  std::optional<Budget>& wanted = request.sweep.budget;
  const auto budget = [&wanted]() -> Budget& { return wanted ? *wanted : wanted.emplace(); };
  Flags flags(app,
              "The most accurate configuration within a budget, or without labels the fastest");
  flags.add(
      "--latency-budget-ms", "X",
      "At --budget-percentile, with host copies and the queueing of --rate",
      [=](auto& flag, auto& text) { budget().latency_ms = parse_number<double>(flag, text); });
  flags.add("--memory-budget", "SIZE", "Such as 512MiB",
            [=](auto& flag, auto& text) { budget().memory_bytes = parse_bytes(flag, text); });
  flags.add("--max-accuracy-loss", "POINTS",
            "Of top-1 on --data, or of agreement; returns int8 layers to float",
            [=](auto& flag, auto& text) {
              budget().max_accuracy_loss =
                  parse_number<double>(flag, text.substr(0, text.size() - text.ends_with('%')));
            });
  flags.add("--budget-percentile", "P", "[99]", [=](auto& flag, auto& text) {
    budget().percentile = parse_percentile(flag, text);
    if (!is_fraction(text)) return;
    print_warning(fmt::format("{} takes a percentile, so {} is read as p{}", flag, in_quotes(text),
                              budget().percentile));
  });
  flags.toggle("--fail-over-budget", "Exit with 1 if nothing fits",
               [&] { request.fail_over_budget = true; });
}

void add_queries(CLI::App& app, Request& request) {
  using enum Request::Action;
  Flags flags(app, "Options");
  flags.toggle("--list-models", "Print the models and their sizes",
               [&] { request.action = list_models; });
  flags.toggle("--list-devices", "Print the devices", [&] { request.action = list_devices; });
  flags.toggle("--version", "Print the version", [&] { request.action = version; });
}

void add_compare_flags(CLI::App& app, Request& request) {
  const auto percent = [](std::optional<double>& target) {
    return [&target](auto& flag, auto& text) {
      target = parse_number<double>(flag, text.substr(0, text.size() - text.ends_with('%')));
    };
  };
  Flags flags(app, "Options");
  flags.add("--fail-above", "PERCENT",
            "Exit with 1 for a larger slowdown or a lost result, or with 4 if too noisy to tell",
            percent(request.gate.fail_above_percent));
  flags.add("--fail-memory-above", "PERCENT", "Exit with 1 if peak memory grew by more",
            percent(request.gate.fail_memory_above_percent));
  flags.add("--fail-p99-above", "PERCENT", "Likewise for p99 latency, with any queueing; or with 4",
            percent(request.gate.fail_p99_above_percent));
  flags.add("--fail-flops-above", "PERCENT", "Likewise for the model's FLOPs",
            percent(request.gate.fail_flops_above_percent));
  flags.add("--fail-accuracy-loss", "POINTS",
            "Exit with 1 if top-1, or else agreement, fell by more",
            percent(request.gate.fail_accuracy_loss));
  flags.add("--as", "NAME", "Compare one model on each side, whatever their names",
            [&](auto&, auto& text) { request.as_model = text; });
  for (const auto& [flag, help] :
       {std::pair{"--markdown", "Write the comparison as Markdown; - is standard output"},
        {"--html", "Or as one page that works offline"}}) {
    flags.add(flag, "FILE", help, [&request, key = flag](auto&, auto& text) {
      request.outputs.files[key] = parse_path(text);
    });
  }
}

/// Adds the flags of the subcommand that `word` names, or else those of a sweep.
void add_flags(CLI::App& app, Request& request, std::string_view word) {
  if (word == "compare") {
    request.action = Request::Action::compare;
    app.name("profile_models compare")->description("Says what changed between saved runs.");
    app.add_option("OLD_NEW", request.saved, "Two reports, or two folders of repeated ones");
    return add_compare_flags(app, request);
  }
  if (word == "report") {
    request.action = Request::Action::report;
    app.name("profile_models report")->description("Draws saved runs again, and ranks several.");
    app.add_option("SAVED", request.saved, "Reports saved as JSON, or folders of them");
  } else {
    app.footer(
        "Subcommands, each with its own --help:\n"
        "  report SAVED.json...        Draw saved runs again, and rank several\n"
        "  compare OLD NEW             Say what changed, and gate on it");
    add_queries(app, request);
    add_sweep_flags(app, request);
  }
  add_output_flags(app, request.outputs);
  add_budget_flags(app, request);
}

std::vector<std::string> flags_to_pass_on(const CLI::App& app) {
  std::vector<std::string> words;
  for (const char* flag : {"--input", "--scales", "--labels", "--rescale", "--mean", "--std",
                           "--crop-fraction", "--filter", "--squash"}) {
    const CLI::Option* option = app.get_option_no_throw(flag);
    if (option == nullptr || option->empty()) continue;
    words.emplace_back(flag);
    if (option->get_items_expected_max() > 0) words.push_back(option->results().back());
  }
  return words;
}

[[noreturn]] void reject_argument(const CLI::App& app, bool has_subcommand) {
  const std::string argument = app.remaining(true).front();
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  if (!has_subcommand) names.insert(names.end(), {"report", "compare"});
  const std::string typed = argument.substr(0, argument.find('='));
  const auto nearest = nearest_name(typed, names);
  throw InvalidInput(
      fmt::format("unknown argument {}; {}", in_quotes(argument),
                  nearest && nearest != typed ? "did you mean " + *nearest + "?" : "see --help"));
}

}  // namespace

Request parse_flags(int argc, char** argv) {
  Request request;
  CLI::App app("Measures the latency, memory and FLOPS of ResNet, ViT and ONNX models.",
               "profile_models");
  add_flags(app, request, argc > 1 ? argv[1] : "");
  const int subcommand = request.action == Request::Action::sweep ? 0 : 1;
  try {
    app.parse(argc - subcommand, argv + subcommand);
  } catch (const CLI::CallForHelp&) {
    return {.action = Request::Action::help, .help = app.help()};
  } catch (const CLI::ExtrasError&) {
    reject_argument(app, subcommand == 1);
  } catch (const CLI::ParseError& error) {
    throw InvalidInput(fmt::format("{}; see --help", error.what()));
  }
  request.sweep.shape_sets = shape_sets_of(request.shapes);
  request.passed_on = flags_to_pass_on(app);
  for (std::string& path : request.saved) path = parse_path(path);
  if (request.outputs.text.rows.value_or(0) < 0) throw InvalidInput("--rows must be 0 or more");
  return request;
}

std::string quoted_command(int argc, char** argv) {
  std::string command = "profile_models";
  for (const char* word : std::span(argv, argc).subspan(1)) command += " " + shell_word(word);
  return command;
}

}  // namespace tenscope::cli
