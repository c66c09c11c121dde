#include "runtime/isa.h"

namespace bartorch {

std::vector<std::string> supported_isas() {
  std::vector<std::string> isas{"baseline"};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.emplace_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    isas.emplace_back("avx512");
  }
#endif
  return isas;
}

}  // namespace bartorch
