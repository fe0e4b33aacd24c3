// The module, and its errors.
#include "bindings.hpp"

namespace tenscope::python {
namespace {

void raise_as(const char* type, const Error& error) {
  PyErr_SetObject(nb::module_::import_("tenscope._errors").attr(type).ptr(),
                  as_str(error.what()).ptr());
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InvalidInput& error) {
    raise_as("InvalidInput", error);
  } catch (const OutOfMemory& error) {
    raise_as("OutOfMemory", error);
  } catch (const Unavailable& error) {
    raise_as("Unavailable", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

}  // namespace

nb::str as_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace tenscope::python

NB_MODULE(_core, module) {
  using namespace tenscope::python;
  // A daemon thread may still hold a model when the interpreter ends, which is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.def("version", &tenscope::version);
  bind_arrays(module);
  bind_models(module);
  bind_reports(module);
  bind_sessions(module);
}
