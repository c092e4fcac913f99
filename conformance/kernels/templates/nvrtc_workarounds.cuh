// What CUTLASS's 3.x headers need under NVRTC. docs/versions.md gives the causes.
#ifdef __CUDACC_RTC__

// The headers use three names of the standard library, which NVRTC lacks. A using-declaration of one that a
// newer libcu++ already puts there is harmless.
#include <cuda/std/__algorithm/max.h>
#include <cuda/std/type_traits>
namespace std {
using cuda::std::is_pointer_v;
using cuda::std::max;
using cuda::std::void_t;
}

// Under NVRTC CuTe aligns a TMA descriptor to 64 bytes. From CUDA 13 on, the host's is aligned to 128.
#if __CUDACC_VER_MAJOR__ >= 13
// These come first, so that the macro reaches no declaration but the descriptor's.
#include "cutlass/numeric_types.h"
#include "cute/arch/copy.hpp"
#include "cute/arch/util.hpp"
#include "cute/container/alignment.hpp"
#include "cute/container/array.hpp"
#include "cute/container/bit_field.hpp"
#include "cute/numeric/numeric_types.hpp"
#include "cutlass/arch/synclog.hpp"
#define alignas(bytes) alignas((bytes) == 64 ? 128 : (bytes))
#include "cute/arch/copy_sm90.hpp"
#undef alignas
#endif

// The standard library is what lets `const auto [m, n] = tuple` bind. Visitor trees and sparse kernels write that.
#include "cute/container/tuple.hpp"
template <class... Ts> struct std::tuple_size<const cute::tuple<Ts...>> : std::tuple_size<cute::tuple<Ts...>> {};
template <size_t I, class... Ts> struct std::tuple_element<I, const cute::tuple<Ts...>> {
  using type = const typename std::tuple_element<I, cute::tuple<Ts...>>::type;
};

#endif
