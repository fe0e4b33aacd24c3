// The parts of the module tenscope._core. They use the public C++ API alone.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "tenscope/tenscope.hpp"

namespace tenscope::python {

namespace nb = nanobind;

/// Before 3.14, Python ends a daemon thread that asks for the GIL during its shutdown by unwinding,
/// which through C++ would abort the process. Such a thread sleeps here instead, as it does
/// from 3.14.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) ::pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};
using WithoutGil = nb::call_guard<ReleasedGil>;

/// Shares the memory of anything that has `__dlpack__`.
Tensor tensor_from(nb::handle array);
/// A NumPy array for a tensor on the CPU, and otherwise an object that has `__dlpack__`.
nb::object array_from(const Tensor& tensor);

/// Text that may hold a file's name or its bytes, and so need not be UTF-8.
nb::str as_str(std::string_view text);

void bind_arrays(nb::module_& module);
void bind_models(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_sessions(nb::module_& module);

}  // namespace tenscope::python
