#include "models/files.hpp"

namespace tenscope::testing {

TEST_CASE("a step of a preprocessor config that is not implemented draws a warning") {
  const auto warnings = [](std::string_view config) {
    const TempDir folder;
    write_zeros(folder, shapes_of("vit_transformers"));
    folder.write("preprocessor_config.json", config);
    return load(kTinyVit, folder).photo_warnings();
  };
  CHECK(contains(warnings(R"({"do_flip_channel_order": true})").at(0), "do_flip_channel_order"));
  CHECK(warnings(R"({"do_pad": true, "include_top": true})").size() == 2);
  CHECK(warnings(R"({"do_flip_channel_order": false, "do_pad": null, "do_resize": true})").empty());
}

}  // namespace tenscope::testing
