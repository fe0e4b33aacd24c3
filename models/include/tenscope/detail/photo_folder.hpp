// The photos in a folder, and the labels that its subfolders or its labels.csv give them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenscope::detail {

struct PhotoLabel {
  std::string text;
  /// Where it was read, to start an error message.
  std::string origin;
};

struct PhotoFolder {
  /// In an order that does not depend on the file system. Never empty.
  std::vector<std::filesystem::path> photos;
  /// One for each photo, or none.
  std::vector<PhotoLabel> labels;
  std::vector<std::string> warnings;
};

/// Hidden files, and files of other kinds, are passed over. Throws `InvalidInput`.
PhotoFolder list_photos(const std::filesystem::path& folder, bool with_labels);

/// Such as ".jpg".
std::string lowercase_extension(const std::filesystem::path& path);
bool is_photo_name(const std::filesystem::path& path);

}  // namespace tenscope::detail
