// Profiling a Python program's own code.
#include <list>

#include "bindings.hpp"

namespace tenscope::python {
namespace {

/// This thread's bindings. They must end in the reverse of their order, which a `with` block in a
/// generator need not. So one that is left early stays until those above it are.
class OpenSessions {
 public:
  OpenSessions() = default;
  OpenSessions(const OpenSessions&) = delete;
  OpenSessions& operator=(const OpenSessions&) = delete;
  ~OpenSessions() {
    while (!open_.empty()) open_.pop_back();
  }

  void enter(const Profiler& profiler) { open_.emplace_back(profiler); }

  void leave(const Profiler& profiler) {
    const auto found = std::find_if(open_.rbegin(), open_.rend(),
                                    [&](const Entry& entry) { return entry.owner == &profiler; });
    if (found == open_.rend()) throw InvalidInput("the profiler was not entered on this thread");
    found->owner = nullptr;
    while (!open_.empty() && open_.back().owner == nullptr) open_.pop_back();
  }

 private:
  struct Entry {
    explicit Entry(const Profiler& profiler) : owner(&profiler), binding(profiler) {}
    const Profiler* owner;
    Profiler::Binding binding;
  };
  std::list<Entry> open_;
};

thread_local OpenSessions open_sessions;

Tag tag_named(const std::optional<std::string_view>& name) {
  if (!name) return Tag::none;
  const std::map<std::string_view, Tag> all = {{"io", Tag::io},
                                               {"network", Tag::network},
                                               {"transfer", Tag::transfer},
                                               {"synchronization", Tag::synchronization}};
  if (all.contains(*name)) return all.at(*name);
  throw InvalidInput("a tag is io, network, transfer or synchronization, not " + in_quotes(*name));
}

}  // namespace

void bind_sessions(nb::module_& module) {
  nb::class_<Profiler>(module, "Profiler")
      .def("__init__",
           [](Profiler* self, std::string name) { new (self) Profiler({.name = std::move(name)}); })
      .def("enter", [](const Profiler& self) { open_sessions.enter(self); })
      .def("leave", [](const Profiler& self) { open_sessions.leave(self); })
      .def("enable", &Profiler::enable)
      .def("disable", &Profiler::disable)
      .def("report", &Profiler::report, WithoutGil());
  // With no source line, which would be this file's.
  module.def(
      "start_scope",
      [](std::string_view name, const std::optional<std::string_view>& tag) {
        start_scope(name, {tag_named(tag)}, std::source_location());
      },
      nb::arg(), nb::arg().none());
  module.def("stop_scope", &stop_scope);
}

}  // namespace tenscope::python
