// Huge pages, since faulting in small ones costs several times more than most kernels do.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace bartorch {

inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Asks that the whole huge pages within a large block, about to be filled, be mapped as such.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < 2 * kHugePage) return;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  madvise(static_cast<char*>(data) + lead, (bytes - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace bartorch
