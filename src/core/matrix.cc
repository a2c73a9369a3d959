#include "core/matrix.h"

#include <sys/mman.h>

#include <memory>

namespace kybern {

void PreferHugePages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePageBytes = 2 << 20;
  if (bytes >= kHugePageBytes && std::align(kHugePageBytes, kHugePageBytes, memory, bytes))
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace kybern
