// Temporary memory that is reused between calls, since fresh pages cost more than most kernels.
#pragma once

#include <cstddef>

#include "runtime/call.h"

namespace bartorch {

namespace detail {
struct Block {
  void* data;
  std::size_t bytes;
};
Block borrow(Index count, std::size_t item_bytes);
void give_back(Block block) noexcept;
}  // namespace detail

/// `count` uninitialised values, aligned to 64 bytes. Throws std::bad_alloc.
///
/// Each thread keeps at most 64 MiB of released scratch.
template <class T>
class Scratch {
 public:
  explicit Scratch(Index count) : block_(detail::borrow(count, sizeof(T))) {}
  ~Scratch() { detail::give_back(block_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return static_cast<T*>(block_.data); }
  T& operator[](Index index) const { return data()[index]; }

 private:
  detail::Block block_;
};

}  // namespace bartorch
