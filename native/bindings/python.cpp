#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <complex>
#include <vector>

#include "bindings/gil.h"
#include "bindings/xla.h"
#include "runtime/call.h"
#include "runtime/isa.h"
#include "runtime/pool.h"

namespace bartorch {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<nb::c_contig, nb::device::cpu>;

DType dtype_of(nb::dlpack::dtype dtype) {
  if (dtype == nb::dtype<std::complex<float>>()) return DType::complex64;
  if (dtype == nb::dtype<std::complex<double>>()) return DType::complex128;
  if (dtype == nb::dtype<float>()) return DType::float32;
  if (dtype == nb::dtype<double>()) return DType::float64;
  if (dtype == nb::dtype<std::int32_t>()) return DType::int32;
  throw nb::type_error("an array has an unsupported dtype");
}

template <class Buffer>
Array borrow(const Buffer& buffer) {
  return {const_cast<void*>(buffer.data()), dtype_of(buffer.dtype()),
          Shape(buffer.shape_ptr(), buffer.ndim())};
}

/// Keeps one operand's memory alive, and presents it as an array.
class Operand {
 public:
  Array hold(nb::handle object, DType real_dtype) {
    if (nb::try_cast(object, double_, /*convert=*/false)) {
      float_ = static_cast<float>(double_);
      if (real_dtype == DType::float32) return {&float_, DType::float32, {}};
      return {&double_, DType::float64, {}};
    }
    if (nb::isinstance<nb::tuple>(object) && nb::try_cast(object, integers_)) {
      length_ = std::ssize(integers_);
      return {integers_.data(), DType::int32, {&length_, 1}};
    }
    if (nb::try_cast(object, buffer_, /*convert=*/false) && buffer_.is_valid()) {
      return borrow(buffer_);
    }
    throw nb::type_error("an operand must be a float, a tuple of ints or a C-contiguous CPU array");
  }

 private:
  Input buffer_;
  double double_ = 0;
  float float_ = 0;
  std::vector<std::int32_t> integers_;
  Index length_ = 0;
};

void run_for_python(std::string_view kernel, const std::vector<double>& settings, Output out,
                    nb::args operands) {
  const Array output = borrow(out);
  std::vector<Operand> held(operands.size());
  std::vector<Array> inputs(operands.size());
  for (std::size_t index = 0; index < held.size(); ++index) {
    inputs[index] = held[index].hold(operands[index], output.real_dtype());
  }
  const GilReleased released;
  run(kernel, {inputs, output, Settings(settings)});
}

/// Calls `task(i)` for each i below `count` on the pool, so that kernels in a task run serially.
void run_tasks(Index count, const nb::callable& task) {
  constexpr double kTaskNanoseconds = 1e5;
  // Once the interpreter is exiting, only the thread that ends it may enter it.
  const bool is_shared = Py_IsInitialized();
  const GilReleased released;
  parallel_for(count, is_shared ? kTaskNanoseconds : 0, [&](Index begin, Index end) {
    if (is_shared && !Py_IsInitialized()) wait_for_exit();
    const GilHeld held;
    for (long long index = begin; index < end; ++index) {
      if (!nb::steal(call_python(PyObject_CallFunction, task.ptr(), "L", index))) {
        throw nb::python_error();
      }
    }
  });
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // a daemon thread keeps its references through the exit
  module.def("run", &run_for_python, "kernel"_a, "settings"_a, "out"_a.noconvert(), "operands"_a);
  module.def("run_tasks", &run_tasks, "count"_a, "task"_a);
  module.def("xla_handler", [] { return nb::capsule(xla_handler()); });
  module.def("supported_isas", &supported_isas);
  module.def("set_thread_count", &set_thread_count);
  module.def("thread_count", &thread_count);
}

}  // namespace bartorch
