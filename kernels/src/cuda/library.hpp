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
