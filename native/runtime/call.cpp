#include "runtime/call.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "runtime/pages.h"

namespace bartorch {
namespace {

std::map<std::string_view, Kernel>& kernels() {
  // Never destroyed: a daemon thread may still be calling in while the process exits.
  static auto* table = new std::map<std::string_view, Kernel>;
  return *table;
}

std::uintptr_t first_byte(const Array& array) {
  return reinterpret_cast<std::uintptr_t>(array.data);
}

std::uintptr_t end_byte(const Array& array) {
  return first_byte(array) + array.size() * array.item_bytes();
}

void require_addressable(const Array& array) {
  const std::size_t alignment = array.real_dtype() == DType::float64 ? 8 : 4;
  require(array.data != nullptr, "an array has no memory");
  require(first_byte(array) % alignment == 0, "an array is not aligned");
}

}  // namespace

Index product(Shape lengths) {
  Index total = 1;
  for (const Index length : lengths) {
    require(length >= 0 && !__builtin_mul_overflow(total, length, &total), "a size is too large");
  }
  return total;
}

std::size_t Array::item_bytes() const {
  return (real_dtype() == DType::float64 ? 8 : 4) * (real_dtype() == dtype ? 1 : 2);
}

DType Array::real_dtype() const {
  if (dtype == DType::complex64) return DType::float32;
  return dtype == DType::complex128 ? DType::float64 : dtype;
}

bool Array::matches(const Array& other) const {
  return dtype == other.dtype && std::ranges::equal(shape, other.shape);
}

double Settings::number() {
  require(!rest_.empty(), "a setting is missing");
  const double value = rest_.front();
  rest_ = rest_.subspan(1);
  return value;
}

Index Settings::integer() {
  const double value = number();
  require(std::abs(value) < 0x1p53 && value == std::trunc(value), "a setting is not an integer");
  return static_cast<Index>(value);
}

std::vector<double> Settings::numbers() {
  std::vector<double> values;
  for (Index left = integer(); left > 0; --left) values.push_back(number());
  return values;
}

std::vector<Index> Settings::integers() {
  std::vector<Index> values;
  for (Index left = integer(); left > 0; --left) values.push_back(integer());
  return values;
}

std::vector<int> Settings::axes(int rank) {
  std::vector<int> found;
  for (const Index axis : integers()) {
    require(-rank <= axis && axis < 0, "an axis is out of range");
    require(std::ranges::count(found, rank + axis) == 0, "an axis is repeated");
    found.push_back(static_cast<int>(rank + axis));
  }
  return found;
}

Register::Register(std::string_view name, Kernel kernel) { kernels().emplace(name, kernel); }

void run(std::string_view name, Call call) {
  const auto entry = kernels().find(name);
  if (entry == kernels().end()) throw std::invalid_argument("no kernel " + std::string(name));
  if (call.output.size() == 0) return;
  require_addressable(call.output);
  for (const Array& input : call.inputs) {
    if (input.size() == 0) continue;  // its address may be anything
    require_addressable(input);
    require(
        end_byte(input) <= first_byte(call.output) || end_byte(call.output) <= first_byte(input),
        "the output overlaps an input");
  }
  // torch and XLA hand over fresh outputs in small pages.
  prefer_huge_pages(call.output.data, call.output.size() * call.output.item_bytes());
  entry->second(call);
}

}  // namespace bartorch
