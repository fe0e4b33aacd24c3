#include "tenscope/detail/photo_folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "data/class_index.hpp"
#include "data/labels_csv.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

namespace fs = std::filesystem;

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lowercase_extension(path)) > 0;
}

bool is_other_photo(const fs::path& path) {
  return has_extension(path, {".avif", ".bmp", ".gif", ".heic", ".tif", ".tiff", ".webp"});
}

struct Listing {
  /// Relative to the folder.
  std::set<fs::path> photos;
  std::vector<std::string> unreadable;
  fs::path csv;
};

Listing walk(const fs::path& folder) {
  Listing listing;
  std::set<fs::path> visited = {fs::canonical(folder)};
  for (fs::recursive_directory_iterator entry(folder,
                                              fs::directory_options::follow_directory_symlink);
       entry != fs::recursive_directory_iterator(); ++entry) {
    const fs::path& path = entry->path();
    const std::string name = path.filename();
    if (name.starts_with('.') || name == "__MACOSX" || name == "@eaDir") {
      entry.disable_recursion_pending();
    } else if (entry->is_directory()) {
      if (!visited.insert(fs::canonical(path)).second) entry.disable_recursion_pending();
    } else if (is_photo_name(path)) {
      listing.photos.insert(path.lexically_relative(folder));
    } else if (is_other_photo(path)) {
      listing.unreadable.push_back(name);
    } else if (entry.depth() == 0 && comparable_name(name) == "labels.csv") {
      listing.csv = path;
    }
  }
  std::ranges::sort(listing.unreadable);
  return listing;
}

// Takes the photos that the file lists out of `photos`.
void take_listed(const fs::path& csv, std::set<fs::path>& photos, PhotoFolder& result) {
  // A row may give a photo's path, its name, or its name without the extension.
  std::multimap<fs::path, fs::path> by_name;
  for (const fs::path& photo : photos) {
    for (const fs::path& name : std::set{photo, photo.filename(), photo.stem()})
      by_name.emplace(name, photo);
  }
  std::map<fs::path, PhotoLabel> labels;
  for (LabelRow& row : read_labels_csv(csv)) {
    const std::string origin = fmt::format("{}, line {}", csv.string(), row.line);
    std::ranges::replace(row.file, '\\', '/');
    fs::path name = fs::path(row.file).lexically_normal();
    if (is_other_photo(name)) continue;
    // A path through folders that are not here is another machine's.
    std::error_code absent;
    if (name.is_absolute() || !fs::is_directory(csv.parent_path() / *name.begin(), absent))
      name = name.filename();
    if (const size_t matches = by_name.count(name); matches != 1 && !photos.contains(name)) {
      throw InvalidInput(fmt::format("{}: {} {}", origin, in_quotes(row.file),
                                     matches == 0 ? "is no JPEG or PNG photo in this folder"
                                                  : "could be several photos; give its path"));
    }
    const fs::path& photo = photos.contains(name) ? name : by_name.find(name)->second;
    const PhotoLabel& first =
        labels.try_emplace(photo, PhotoLabel{row.label, origin}).first->second;
    if (first.text != row.label) {
      throw InvalidInput(fmt::format("{}: {} is labelled {}, but {} before", origin,
                                     in_quotes(row.file), in_quotes(row.label),
                                     in_quotes(first.text)));
    }
  }
  for (auto& [photo, label] : labels) {
    photos.erase(photo);
    result.photos.push_back(photo);
    result.labels.push_back(std::move(label));
  }
}

void take_in_subfolders(const fs::path& folder, std::set<fs::path>& photos, PhotoFolder& result) {
  std::erase_if(photos, [&](const fs::path& photo) {
    if (!photo.has_parent_path()) return false;
    result.photos.push_back(photo);
    result.labels.push_back({*photo.begin(), folder / *photo.begin()});
    return true;
  });
}

}  // namespace

std::string lowercase_extension(const fs::path& path) {
  return comparable_name(path.extension().string());
}

bool is_photo_name(const fs::path& path) {
  return has_extension(path, {".jfif", ".jpeg", ".jpg", ".png"});
}

PhotoFolder list_photos(const fs::path& folder, bool with_labels) {
  Listing listing;
  try {
    listing = walk(folder);
  } catch (const fs::filesystem_error& error) {
    throw InvalidInput(fmt::format("{}: {}",
                                   (error.path1().empty() ? folder : error.path1()).string(),
                                   error.code().message()));
  }
  if (listing.photos.empty()) throw InvalidInput(folder.string() + ": holds no JPEG or PNG photos");
  PhotoFolder result;
  if (with_labels && !listing.csv.empty()) {
    take_listed(listing.csv, listing.photos, result);
  } else if (with_labels) {
    take_in_subfolders(folder, listing.photos, result);
  }
  if (result.photos.empty()) {
    result.photos.assign(listing.photos.begin(), listing.photos.end());
  } else if (!listing.photos.empty()) {
    result.warnings.push_back(
        fmt::format("Left out photos that have no label: {}.",
                    some_in_quotes({listing.photos.begin(), listing.photos.end()})));
  }
  if (!listing.unreadable.empty()) {
    result.warnings.push_back(fmt::format("Left out photos that are neither JPEG nor PNG: {}.",
                                          some_in_quotes(listing.unreadable)));
  }
  for (fs::path& photo : result.photos) photo = folder / photo;
  return result;
}

}  // namespace tenscope::detail
