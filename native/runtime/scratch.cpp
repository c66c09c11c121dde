#include "runtime/scratch.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

#include "runtime/pages.h"

namespace bartorch::detail {
namespace {

#ifdef BARTORCH_SANITIZE
constexpr std::size_t kKeptBytes = 0;  // a reused block would hide an overrun
#else
constexpr std::size_t kKeptBytes = std::size_t{64} << 20;
#endif

Block allocate(std::size_t bytes) {
  const bool large = bytes >= 2 * kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, large ? kHugePage : 64, bytes) != 0) throw std::bad_alloc();
  prefer_huge_pages(data, bytes);
  return {data, bytes};
}

/// Released blocks, oldest first.
class Shelf {
 public:
  ~Shelf() {
    while (count_ > 0) std::free(remove(0).data);
  }

  Block take(std::size_t bytes) {
    for (std::size_t place = count_; place-- > 0;) {
      const std::size_t size = blocks_[place].bytes;
      if (bytes <= size && size / 2 <= bytes) return remove(place);
    }
    return allocate(bytes);
  }

  void put(Block block) {
    if (block.bytes > kKeptBytes) return std::free(block.data);
    while (count_ == blocks_.size() || bytes_ + block.bytes > kKeptBytes) std::free(remove(0).data);
    blocks_[count_++] = block;
    bytes_ += block.bytes;
  }

 private:
  Block remove(std::size_t place) {
    const Block block = blocks_[place];
    std::shift_left(blocks_.begin() + place, blocks_.begin() + count_--, 1);
    bytes_ -= block.bytes;
    return block;
  }

  std::array<Block, 32> blocks_{};
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

thread_local Shelf shelf;

}  // namespace

Block borrow(Index count, std::size_t item_bytes) {
  std::size_t bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count, item_bytes, &bytes)) throw std::bad_alloc();
  return shelf.take(std::max<std::size_t>(bytes, 1));
}

void give_back(Block block) noexcept { shelf.put(block); }

}  // namespace bartorch::detail
