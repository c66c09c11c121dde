#include "runtime/call.h"
#include "runtime/pool.h"
#include "runtime/simd.h"

namespace bartorch {
namespace {

/// Replaces negative real and imaginary parts by 0. NaN stays NaN.
void clamp_negative(Call& call) {
  require(call.input(0).matches(call.output), "the arrays do not match");
  with_element(call.output.dtype, [&]<class E>(E) {
    using T = typename E::Real;
    const T* const x = call.input(0).as<T>();
    T* const out = call.output.as<T>();
    parallel_for(call.output.size() * E::parts, 0.02 * sizeof(T), [=](Index begin, Index end) {
      simd::for_vectors<T>(begin, end,
                           [=](auto at) { at.store(out, simd::max(at.load(x), simd::Vec<T>{})); });
    });
  });
}

const Register registration("clamp_negative", clamp_negative);

}  // namespace
}  // namespace bartorch
