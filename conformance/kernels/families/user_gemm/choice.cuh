// Chooses the reader for whatever type a user names.
namespace conformance {

CONFORMANCE_ASK(kRunsAKernel, typename T::GemmKernel, typename T::Arguments);
CONFORMANCE_ASK(kRunsGroups, typename T::BaseKernel);
CONFORMANCE_ASK(kHasCollectives, typename T::CollectiveMainloop, typename T::CollectiveEpilogue, typename T::Arguments);
CONFORMANCE_ASK(kIsConvolution, decltype(T::kConvolutionalOperator));

template <typename Given>
struct NoGemm : Undriven {
  static constexpr char const* obstacle() {
    return kIsConvolution<Given> ? "which is a convolution: that takes a UserConv2d" : "which is none of the GEMMs that the harness knows";
  }
};

template <typename Given>
constexpr auto reader_for() {
  if constexpr (kIsConvolution<Given>) {
    return NoGemm<Given>{};
  } else if constexpr (kRunsGroups<Given>) {
    return ThreadblockGemm<Given, typename Given::BaseKernel>{};
  } else if constexpr (kRunsAKernel<Given>) {
    using Kernel = typename Given::GemmKernel;
    return cute::conditional_t<kHasCollectives<Kernel>, CollectiveGemm<Given, Kernel>, ThreadblockGemm<Given, Kernel>>{};
  } else if constexpr (kHasCollectives<Given>) {
    return CollectiveGemm<cutlass::gemm::device::GemmUniversalAdapter<Given>, Given>{};
  } else {
    return NoGemm<Given>{};
  }
}

}  // namespace conformance
