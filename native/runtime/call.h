// The one calling convention of all kernels, whoever calls them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace bartorch {

using Index = std::int64_t;
using Shape = std::span<const Index>;

enum class DType { int32, float32, float64, complex64, complex128 };

/// Throws std::invalid_argument unless `holds`.
inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

/// The product of `lengths`. Throws std::invalid_argument if it overflows.
Index product(Shape lengths);

/// An element type: `parts` (1, or 2 if complex) consecutive values of `Real`.
template <class T, int Parts>
struct Element {
  using Real = T;
  static constexpr int parts = Parts;
};

/// A borrowed array in C order, without gaps.
struct Array {
  void* data;
  DType dtype;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Index size() const { return product(shape); }
  std::size_t item_bytes() const;
  /// The dtype of the real part.
  DType real_dtype() const;
  bool matches(const Array& other) const;

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// Reads a kernel's static settings in order: numbers, and lists that start with their length.
class Settings {
 public:
  explicit Settings(std::span<const double> values) : rest_(values) {}

  double number();
  Index integer();
  std::vector<double> numbers();
  std::vector<Index> integers();
  /// A list of distinct negative axes of an array of `rank` axes, as indices from 0.
  std::vector<int> axes(int rank);

 private:
  std::span<const double> rest_;
};

/// One invocation. The output overlaps no input, and a kernel writes all of it and nothing else.
///
/// A kernel checks dtypes, shapes and settings with `require` before it writes. Its result does not
/// depend on the number of threads.
struct Call {
  std::span<const Array> inputs;
  Array output;
  Settings settings;

  const Array& input(std::size_t index) const {
    require(index < inputs.size(), "an operand is missing");
    return inputs[index];
  }
};

using Kernel = void (*)(Call&);

/// A static object of this type publishes a kernel under `name`.
struct Register {
  Register(std::string_view name, Kernel kernel);
};

/// Checks what all kernels assume of `call` and runs the named one, unless the output is empty.
void run(std::string_view name, Call call);

/// Calls `body` with the `Element` of a floating-point `dtype`.
template <class Body>
void with_element(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::float32:
      return body(Element<float, 1>{});
    case DType::float64:
      return body(Element<double, 1>{});
    case DType::complex64:
      return body(Element<float, 2>{});
    case DType::complex128:
      return body(Element<double, 2>{});
    default:
      throw std::invalid_argument("expected a real or complex floating-point array");
  }
}

}  // namespace bartorch
