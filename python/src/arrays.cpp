// Arrays in and out, by the DLPack protocol of the Python array API.
#include "bindings.hpp"

namespace tenscope::python {
namespace {

template <class Managed>
struct Capsule {
  static constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kFresh = kVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsed = kVersioned ? "used_dltensor_versioned" : "used_dltensor";

  static bool is_fresh(PyObject* capsule) { return PyCapsule_IsValid(capsule, kFresh) != 0; }

  static Tensor consume(PyObject* capsule) {
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFresh));
    PyCapsule_SetName(capsule, kUsed);
    return from_dlpack(managed);
  }

  static nb::object holding(Managed* managed) {
    return nb::steal(PyCapsule_New(managed, kFresh, [](PyObject* capsule) {
      if (is_fresh(capsule)) consume(capsule);
    }));
  }
};

// Producers from before DLPack 1 take no `max_version`.
nb::object capsule_of(nb::handle array) {
  const nb::object method = nb::getattr(array, "__dlpack__", nb::none());
  if (method.is_none()) {
    throw InvalidInput(std::string("expected a NumPy array, or another with __dlpack__, not ") +
                       nb::inst_name(array).c_str());
  }
  try {
    return method(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_TypeError)) return method();
    if (!error.matches(PyExc_BufferError)) throw;
    throw InvalidInput(std::string("the array cannot be shared: ") +
                       nb::str(error.value()).c_str());
  }
}

nb::dlpack::dtype numpy_type_of(DType dtype) {
  switch (dtype) {
    case DType::f32:
      return nb::dtype<float>();
    case DType::f16:
      return {static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
    case DType::i32:
      return nb::dtype<int32_t>();
    case DType::i64:
      return nb::dtype<int64_t>();
    case DType::i8:
      return nb::dtype<int8_t>();
    case DType::u8:
      return nb::dtype<uint8_t>();
    case DType::boolean:
      return nb::dtype<bool>();
    case DType::bf16:
      break;
  }
  throw Unavailable("NumPy has no bfloat16");
}

}  // namespace

Tensor tensor_from(nb::handle array) {
  const nb::object capsule = capsule_of(array);
  using Versioned = Capsule<DLManagedTensorVersioned>;
  using Unversioned = Capsule<DLManagedTensor>;
  if (Versioned::is_fresh(capsule.ptr())) return Versioned::consume(capsule.ptr());
  if (Unversioned::is_fresh(capsule.ptr())) return Unversioned::consume(capsule.ptr());
  throw InvalidInput("the array's __dlpack__ gave no DLPack capsule");
}

// Not through DLPack, which an older NumPy would make read-only.
nb::object array_from(const Tensor& tensor) {
  nb::object owner = nb::cast(tensor);
  if (!tensor.device().is_cpu()) return owner;
  const ExternalMemory memory = tensor.memory();
  std::array<size_t, Shape::kMaxRank> sizes{};
  std::ranges::copy(memory.shape, sizes.begin());
  return nb::ndarray<nb::numpy>(const_cast<void*>(memory.data), memory.shape.rank(), sizes.data(),
                                owner, memory.strides.begin(), numpy_type_of(memory.dtype))
      .cast(nb::rv_policy::reference);
}

void bind_arrays(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def("__init__",
           [](Tensor* self, nb::handle array) { new (self) Tensor(tensor_from(array)); })
      .def_prop_ro(
          "shape",
          [](const Tensor& self) { return std::vector(self.shape().begin(), self.shape().end()); })
      // A run has finished when it returns, so the consumer's stream has nothing to wait for.
      .def("__dlpack__",
           [](const Tensor& self, const nb::kwargs& options) {
             if (options.get("max_version", nb::none()).is_none()) {
               return Capsule<DLManagedTensor>::holding(to_dlpack(self));
             }
             return Capsule<DLManagedTensorVersioned>::holding(to_dlpack_versioned(self));
           })
      .def("__dlpack_device__", [](const Tensor& self) {
        const Device device = self.device();
        return std::pair<int, int>(
            device.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value, device.index);
      });
}

}  // namespace tenscope::python
