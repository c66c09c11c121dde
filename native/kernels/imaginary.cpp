#include "runtime/call.h"
#include "runtime/pool.h"
#include "runtime/simd.h"

namespace bartorch {
namespace {

/// Replaces real parts by 0.
void imaginary_part(Call& call) {
  require(call.input(0).matches(call.output), "the arrays do not match");
  with_element(call.output.dtype, [&]<class E>(E) {
    using T = typename E::Real;
    const T* const x = call.input(0).as<T>();
    T* const out = call.output.as<T>();
    parallel_for(call.output.size(), 0.02 * sizeof(T) * E::parts, [=](Index begin, Index end) {
      simd::for_vectors<T>(begin * E::parts, end * E::parts, [=](auto at) {
        at.store(out, simd::shuffle(simd::Vec<T>{}, at.load(x), [](int lane) {
                   return lane % E::parts ? simd::kLanes<T> + lane : lane;
                 }));
      });
    });
  });
}

const Register registration("imaginary_part", imaginary_part);

}  // namespace
}  // namespace bartorch
