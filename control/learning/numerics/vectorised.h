#pragma once

// Compiles a function, and all that it calls, for three kinds of processor. The loader picks one.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define FLYBALL_VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define FLYBALL_VECTORISED
#endif
