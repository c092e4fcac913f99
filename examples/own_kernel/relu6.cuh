#pragma once

#include "cutlass/array.h"

namespace my {

template <typename T>
struct Relu6 {
  static constexpr bool kIsHeavy = false;
  CUTLASS_HOST_DEVICE T operator()(T x) const { return x < T(0) ? T(0) : x > T(6) ? T(6) : x; }
};

template <typename T, int kCount>
struct Relu6<cutlass::Array<T, kCount>> {
  static constexpr bool kIsHeavy = false;
  CUTLASS_HOST_DEVICE cutlass::Array<T, kCount> operator()(cutlass::Array<T, kCount> values) const {
    CUTLASS_PRAGMA_UNROLL
    for (int index = 0; index < kCount; ++index) values[index] = Relu6<T>()(values[index]);
    return values;
  }
};

}  // namespace my
