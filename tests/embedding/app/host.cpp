// Loads the plugin that it is given, and prints its answer. It does not link tenscope.
#include <dlfcn.h>

#include <cstdint>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  void* entry = plugin != nullptr ? dlsym(plugin, "profiled_flops") : nullptr;
  if (entry == nullptr) {
    std::cerr << dlerror() << '\n';
    return 1;
  }
  std::cout << reinterpret_cast<int64_t (*)()>(entry)() << '\n';
  return dlclose(plugin);
}
