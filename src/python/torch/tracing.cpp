#include "python/torch/tracing.h"

#include <memory>

#include "graph/error.h"

namespace tanglewood::python {
namespace {

/// torch's questions about this thread, looked up once. Every eager call asks the first four.
struct Probes {
  explicit Probes(const nb::module_& torch)
      : transforms(torch.attr("_C").attr("_are_functorch_transforms_active")),
        jit(torch.attr("_C").attr("_is_tracing")),
        dispatch_modes(torch.attr("_C").attr("_len_torch_dispatch_stack")),
        function_modes(torch.attr("_C").attr("_len_torch_function_stack")),
        tracing_mode(nb::module_::import_("tanglewood._sparse.tracing").attr("has_tracing_mode")),
        fake_tensor(nb::module_::import_("torch._subclasses").attr("FakeTensor")),
        tensor(torch.attr("Tensor")),
        is_batched(torch.attr("_C").attr("_functorch").attr("is_legacy_batchedtensor")) {}

  nb::object transforms, jit, dispatch_modes, function_modes, tracing_mode, fake_tensor;
  nb::object tensor, is_batched;
};

// Never destroyed, since Python is gone by then. A guarded static could deadlock with the GIL.
const Probes& probes() {
  static const Probes* found = nullptr;
  if (found == nullptr) {
    auto made = std::make_unique<Probes>(nb::module_::import_("torch"));
    if (found == nullptr) found = made.release();
  }
  return *found;
}

bool holds(const nb::object& probe) { return PyObject_IsTrue(probe().ptr()) == 1; }

/// `is_grads_batched` and `vectorize=True` batch gradients in a way that only a tensor shows.
bool is_batched_gradient(nb::handle value) {
  const Probes& ask = probes();
  return value.type().is(ask.tensor) && PyObject_IsTrue(ask.is_batched(value).ptr()) == 1;
}

PyObject* call_getter(PyObject* self, void* function) {
  return PyObject_CallFunctionObjArgs(static_cast<PyObject*>(function), self, nullptr);
}

/// Python keeps pointers to the definition and its name, so they last as long as the process.
void define_getter(const nb::type_object& type, nb::str name, nb::callable function) {
  auto definition = std::make_unique<PyGetSetDef>(
      PyGetSetDef{name.c_str(), &call_getter, nullptr, nullptr, function.release().ptr()});
  const nb::object getter = nb::steal(
      PyDescr_NewGetSet(reinterpret_cast<PyTypeObject*>(type.ptr()), definition.release()));
  if (!getter.is_valid()) throw nb::python_error();
  nb::setattr(type, name.release(), getter);
}

void define(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "is_tracing",
      [](const nb::tuple& operands) {
        for (const nb::handle operand : operands) {
          if (is_fake(operand) || is_batched_gradient(operand)) return true;
        }
        return is_tracing();
      },
      "operands"_a, "Whether a tracer or a transform is active, or an operand is fake or batched.");
  module.def("define_getter", &define_getter, "type"_a, "name"_a, "function"_a,
             "Give a class a read-only attribute of the kind that C types have.");
}

const Bindings bindings("graph", &define);

}  // namespace

bool is_tracing() {
  const Probes& ask = probes();
  if (holds(ask.transforms) || holds(ask.jit)) return true;
  // Tracing before dispatch shows only as a function mode.
  return (holds(ask.dispatch_modes) || holds(ask.function_modes)) && holds(ask.tracing_mode);
}

bool is_fake(nb::handle value) {
  auto* fake = reinterpret_cast<PyTypeObject*>(probes().fake_tensor.ptr());
  return PyType_IsSubtype(Py_TYPE(value.ptr()), fake) != 0;
}

void fail_untraceable() {
  fail<graph::GraphError>(
      "this call makes, samples, edits or searches a graph, or groups nodes for a Python reducer. "
      "That cannot be traced, or run under torch.func or on fake tensors: do it outside the "
      "traced function, and pass in the result");
}

}  // namespace tanglewood::python
