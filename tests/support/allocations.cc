#include "tests/support/allocations.h"

#include <cstddef>

namespace {
thread_local int allocations = 0;
}  // namespace

#ifndef __has_feature
#define __has_feature(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
// The sanitizers own malloc, and call this hook.
extern "C" void __sanitizer_malloc_hook(const volatile void*, std::size_t) { ++allocations; }
#else
extern "C" void* __libc_malloc(std::size_t size);

extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
#endif

namespace flyball {

int CountAllocations(const std::function<void()>& work) {
  const int before = allocations;
  work();
  return allocations - before;
}

}  // namespace flyball
