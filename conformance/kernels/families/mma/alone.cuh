namespace conformance {

// Each block is one warp, and each lane has one fragment in each array.
template <typename Mma>
struct MmaAlone {
  struct SharedStorage {};
  static constexpr int kThreads = 32;

  struct Params {
    typename Mma::FragmentA const* a;
    typename Mma::FragmentB const* b;
    typename Mma::FragmentC const* c;
    typename Mma::FragmentC* d;
  };

  CUTLASS_DEVICE void operator()(Params const& params, SharedStorage&) {
    int const mine = blockIdx.x * kThreads + threadIdx.x;
    // The wrappers take narrow elements four bytes at a time.
    alignas(8) auto const a = params.a[mine];
    alignas(8) auto const b = params.b[mine];
    alignas(8) auto const c = params.c[mine];
    alignas(8) typename Mma::FragmentC d;
    Mma()(d, a, b, c);
    params.d[mine] = d;
  }
};

}  // namespace conformance
