#include "bindings/xla.h"

#include <new>
#include <vector>

#include "runtime/call.h"
#include "xla/ffi/api/ffi.h"

namespace bartorch {
namespace {

namespace ffi = xla::ffi;

DType dtype_of(const ffi::AnyBuffer& buffer) {
  switch (buffer.element_type()) {
    case ffi::S32:
      return DType::int32;
    case ffi::F32:
      return DType::float32;
    case ffi::F64:
      return DType::float64;
    case ffi::C64:
      return DType::complex64;
    case ffi::C128:
      return DType::complex128;
    default:
      throw std::invalid_argument("an array has an unsupported dtype");
  }
}

Array borrow(const ffi::AnyBuffer& buffer) {
  const auto lengths = buffer.dimensions();
  return {buffer.untyped_data(), dtype_of(buffer), {lengths.begin(), lengths.size()}};
}

ffi::Error run_for_xla(ffi::RemainingArgs operands, ffi::Result<ffi::AnyBuffer> result,
                       std::string_view kernel, ffi::Span<const double> settings) {
  try {
    std::vector<Array> inputs;
    for (std::size_t index = 0; index < operands.size(); ++index) {
      const auto operand = operands.get<ffi::AnyBuffer>(index);
      if (operand.has_error()) return operand.error();
      inputs.push_back(borrow(*operand));
    }
    run(kernel, {inputs, borrow(*result), Settings({settings.begin(), settings.size()})});
    return ffi::Error::Success();
  } catch (const std::bad_alloc&) {
    return {ffi::ErrorCode::kResourceExhausted, "out of memory"};
  } catch (const std::exception& error) {
    return ffi::Error::InvalidArgument(error.what());
  }
}

XLA_FFI_DEFINE_HANDLER(kHandler, run_for_xla,
                       ffi::Ffi::Bind()
                           .RemainingArgs()
                           .Ret<ffi::AnyBuffer>()
                           .Attr<std::string_view>("kernel")
                           .Attr<ffi::Span<const double>>("settings"));

}  // namespace

void* xla_handler() { return reinterpret_cast<void*>(kHandler); }

}  // namespace bartorch
