// Checkpoints that tests write for themselves.
#pragma once

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <map>
#include <string>

#include "support/tiny_models.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {

inline std::string safetensors_bytes(std::string_view header, std::string_view data = "") {
  std::string bytes;
  for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(header.size() >> shift);
  return bytes.append(header).append(data);
}

using Shapes = std::map<std::string, Shape>;

/// F32 zeros. The data is a hole in the file, so a full-size model costs nothing.
inline std::filesystem::path write_zeros(const TempDir& dir, const Shapes& shapes,
                                         std::string_view name = "model.safetensors") {
  std::string header = R"({"__metadata__":{})";
  int64_t end = 0;
  for (const auto& [key, shape] : shapes) {
    header += fmt::format(R"(,"{}":{{"dtype":"F32","shape":{},"data_offsets":[{},{}]}})", key,
                          to_string(shape), end, end + 4 * shape.elements());
    end += 4 * shape.elements();
  }
  auto path = dir.write(name, safetensors_bytes(header + "}"));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) + end);
  return path;
}

/// The names and shapes in all the files of a tiny model.
inline Shapes shapes_of(std::string_view tiny_model) {
  Shapes shapes;
  for (const auto& entry : std::filesystem::directory_iterator(fixture("models") / tiny_model)) {
    if (entry.path().extension() != ".safetensors") continue;
    const detail::SafetensorsFile file(entry.path());
    for (const auto& [name, tensor] : file.tensors()) shapes[name] = tensor.shape;
  }
  return shapes;
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// The message of the `InvalidInput` that `action` throws, with paths relative to `dir`.
template <class Action>
std::string refusal(const TempDir& dir, Action&& action) {
  const std::string message = message_of<InvalidInput>(std::forward<Action>(action));
  CHECK_FALSE(contains(message, "\n"));
  return replaced(replaced(message, dir.path().string() + "/", ""), dir.path().string(), ".");
}

inline detail::Network load(const detail::Architecture& architecture, const TempDir& dir) {
  return detail::build_network(architecture, {.weights = dir.path()});
}

inline std::string refusal_of(const detail::Architecture& architecture, const TempDir& dir) {
  return refusal(dir, [&] { load(architecture, dir); });
}

}  // namespace tenscope::testing
