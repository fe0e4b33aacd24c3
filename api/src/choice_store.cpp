#include "choice_store.hpp"

#include <fmt/format.h>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/detail/tuning_file.hpp"
#include "tenscope/error.hpp"
#include "tenscope/report.hpp"

namespace tenscope::detail {

ChoiceStore open_choice_store(std::filesystem::path path) {
  if (path.empty()) path = cache_folder() / "cpu-tuning.json";
  const Tunings::key_type own(cpu_for_tuning(), version());
  ChoiceStore store{.file_name = path.filename().string()};
  const std::optional<Tunings> tunings = read_tunings(path);
  if (!tunings) {
    store.warnings.push_back(fmt::format(
        "The tuning file {} is in a later release's format. It is ignored, and left as it is.",
        in_quotes(store.file_name)));
  } else if (const auto found = tunings->find(own); found != tunings->end()) {
    store.choices = found->second;
  } else if (!tunings->empty()) {
    const auto& [other_machine, other_release] = tunings->begin()->first;
    store.warnings.push_back(fmt::format(
        "The choices in the tuning file {} are ignored: they are for {} with tenscope {}, and this "
        "is {} with {}.",
        in_quotes(store.file_name), in_quotes(other_machine), in_quotes(other_release),
        in_quotes(own.first), in_quotes(own.second)));
  }
  // It is read anew, since another model may have added to it.
  store.save = [file = std::filesystem::absolute(path), own](const KernelChoices& added) {
    std::optional<Tunings> all = read_tunings(file);
    if (!all) return;
    for (const auto& [step, kernel] : added) (*all)[own][step] = kernel;
    std::error_code ignored;  // writing then fails
    std::filesystem::create_directories(file.parent_path(), ignored);
    write_file(file, tunings_as_json(*all));
  };
  return store;
}

}  // namespace tenscope::detail
