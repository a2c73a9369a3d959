// Include before any Highway header. Disables the targets with scalable vectors, because the
// kernels keep arrays of vectors in registers, and the obsolete SSSE3.
#pragma once

#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3)

// Defines `Name` as a call of HWY_NAMESPACE::Name for the best instruction set of the CPU.
// NOLINTBEGIN(bugprone-macro-parentheses): `arguments` is already a parenthesized list.
#define KYBERN_DISPATCH(Result, Name, parameters, arguments) \
  HWY_EXPORT(Name);                                          \
  Result Name parameters { return HWY_DYNAMIC_DISPATCH(Name) arguments; }
// NOLINTEND(bugprone-macro-parentheses)
