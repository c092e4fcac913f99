// Lets CuTe's tuples compile under NVRTC with any libcu++. docs/versions.md gives the causes.
#ifdef __CUDACC_RTC__
#include <cuda/std/version>

#if CCCL_VERSION >= 3002000
// This libcu++ has a `get` for integer_sequence, which lookup finds beside CuTe's own. The first three
// headers come early so that the macro renames no other `get`.
#include <cuda/std/__tuple_dir/tuple_element.h>
#include <cuda/std/__tuple_dir/tuple_size.h>
#include <cuda/std/__type_traits/is_integral.h>
#define get conformance_unused_get
#include <cuda/std/__utility/integer_sequence.h>
#undef get

// CuTe declares std::tuple_size otherwise than this libcu++ does. The macro turns its declarations off,
// and these take their place, so that structured bindings still work.
#include <cuda/std/tuple>
#include "cute/config.hpp"
#undef CUTE_STL_NAMESPACE_IS_CUDA_STD

namespace cute {
template <class...> struct tuple;
template <class...> struct ArithmeticTuple;
template <class, size_t> struct array;
}

#define CONFORMANCE_BINDS(Type, ...) \
  template <__VA_ARGS__> struct std::tuple_size<Type> : cuda::std::tuple_size<Type> {}; \
  template <size_t I, __VA_ARGS__> struct std::tuple_element<I, Type> : cuda::std::tuple_element<I, Type> {}
#define CONFORMANCE_ARRAY cute::array<T, N>
CONFORMANCE_BINDS(cute::tuple<Ts...>, class... Ts);
CONFORMANCE_BINDS(cute::ArithmeticTuple<Ts...>, class... Ts);
CONFORMANCE_BINDS(CONFORMANCE_ARRAY, class T, size_t N);
#endif

#endif
