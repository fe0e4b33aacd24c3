// The command line.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "outputs.hpp"
#include "tenscope/compare.hpp"
#include "tenscope/sweep.hpp"
#include "values.hpp"

namespace tenscope::cli {

struct Request {
  enum class Action : uint8_t { sweep, report, compare, help, version, list_models, list_devices };
  Action action = Action::sweep;
  std::string help;

  std::vector<std::string> models;
  ModelOptions model;
  SweepOptions sweep;
  ShapeLists shapes;
  bool fail_over_budget = false;
  /// The flags that the library never sees, and that a result's command needs too.
  std::vector<std::string> passed_on;
  /// Changes to the models' own.
  std::vector<std::function<void(Preprocessing&)>> preprocessing;
  std::filesystem::path labels;
  std::filesystem::path input;
  std::filesystem::path scales;
  std::string save_output;
  std::string save_scales;
  OutputRequest outputs;

  /// What `report` or `compare` reads.
  std::vector<std::string> saved;
  CompareOptions gate;
  std::string as_model;
};

/// Throws `InvalidInput`.
Request parse_flags(int argc, char** argv);

/// The command as a shell would take it again.
std::string quoted_command(int argc, char** argv);

}  // namespace tenscope::cli
