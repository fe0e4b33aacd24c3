// Shared libraries that are loaded on first use.
#pragma once

#include <dlfcn.h>

#include <string>

#include "tenscope/error.hpp"

namespace tenscope::detail::cuda {

/// Never unloaded: NVIDIA's libraries leave threads and exit handlers behind.
class Library {
 public:
  /// `name` is searched for as the dynamic loader does, unless it is a path.
  explicit Library(std::string name)
      : name_(std::move(name)), handle_(::dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) error_ = ::dlerror();
  }

  /// Where the loader finds it, or else in the folder that this was built with.
  static Library find_or_in(const std::string& name, const std::string& folder) {
    Library found(name);
    if (found.loaded()) return found;
    Library built_with(folder + "/" + name);
    return built_with.loaded() ? std::move(built_with) : std::move(found);
  }

  bool loaded() const { return handle_ != nullptr; }
  /// The loader's reason, if it is not loaded.
  const std::string& error() const { return error_; }

  /// Null if the library or the function is missing.
  template <class Function>
  Function* find(const char* symbol) const {
    return loaded() ? reinterpret_cast<Function*>(::dlsym(handle_, symbol)) : nullptr;
  }

  template <class Function>
  Function* require(const char* symbol) const {
    if (auto* function = find<Function>(symbol)) return function;
    throw Unavailable(name_ + " is too old or damaged: it has no " + symbol);
  }

 private:
  std::string name_;
  void* handle_;
  std::string error_;
};

}  // namespace tenscope::detail::cuda
