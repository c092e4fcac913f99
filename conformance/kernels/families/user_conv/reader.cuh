// Tells which convolution a user's type runs, and reads it. The type may be the device layer or its kernel.
namespace conformance {

CONFORMANCE_ASK(kWrapsThreadblocks, typename T::UnderlyingKernel);
CONFORMANCE_ASK(kWrapsCollectives, typename T::ConvKernel);
CONFORMANCE_ASK(kHasCollectives, typename T::CollectiveMainloop, decltype(T::DispatchPolicy::ConvOp));
CONFORMANCE_ASK(kRunsAGemm, typename T::GemmKernel);

namespace convolutions = cutlass::conv::kernel;

constexpr char const* kNoConvolution = "which is none of the convolutions that the harness knows";

constexpr char const* obstacle_of(void const*) { return kNoConvolution; }

template <typename Mma, typename Epilogue, typename Swizzle, cutlass::conv::Operator kOperator, typename Size, cutlass::conv::GroupMode kGroups>
constexpr char const* obstacle_of(convolutions::ImplicitGemmConvolution<Mma, Epilogue, Swizzle, kOperator, Size, kGroups> const*) {
  return kGroups == cutlass::conv::GroupMode::kNone ? nullptr : "whose channels are in groups";
}

template <typename Mma, typename Epilogue, typename Swizzle, cutlass::conv::Operator kOperator, typename Size>
constexpr char const* obstacle_of(convolutions::ImplicitGemmConvolutionStridedDgrad<Mma, Epilogue, Swizzle, kOperator, Size> const*) {
  return nullptr;
}

template <typename Kernel_>
struct ThreadblockConv {
  using Kernel = Kernel_;
  static constexpr int kApi = 2;
  static constexpr char const* kOfItsKind = obstacle_of((Kernel const*)nullptr);

  static constexpr char const* obstacle() {
    if constexpr (kOfItsKind != nullptr) {
      return kRunsAGemm<Kernel> ? "which is a GEMM: that takes a UserGemm" : kOfItsKind;
    } else if constexpr (!place_among<typename Kernel::LayoutA, cutlass::layout::TensorNHWC, cutlass::layout::TensorNDHWC>()) {
      return "whose tensors are interleaved";
    } else if constexpr (int(Kernel::kConvolutionalOperator) > int(cutlass::conv::Operator::kWgrad)) {
      return "which is a deconvolution";
    } else if constexpr (!kElement<typename Kernel::ElementA> || !kElement<typename Kernel::ElementB> || !kElement<typename Kernel::ElementC>) {
      return "with a type of elements that the harness does not know";
    } else {
      return obstacle_in_output_op<typename Kernel::EpilogueOutputOp>();
    }
  }

  static constexpr int arch(int declared) {
    if constexpr (kOfItsKind != nullptr) return declared;
    else return arch_for<Kernel>(declared);
  }

  static constexpr int shared_bytes() { return sizeof(typename Kernel::SharedStorage); }
  static constexpr auto main_entry() { return &cutlass::Kernel<Kernel>; }
  template <bool>
  static constexpr auto second_entry() { return main_entry(); }

  static constexpr void read(Answers& answers, bool) {
    read_mainloop<Kernel, Kernel>(answers);
    read_output_op<typename Kernel::EpilogueOutputOp>(answers);
    answers.add("a", kElement<typename Kernel::ElementA>);
    answers.add("b", kElement<typename Kernel::ElementB>);
    answers.add("output", kElement<typename Kernel::ElementC>);
    answers.add("alignment_output", Kernel::EpilogueOutputOp::kCount);
    answers.add("rank", Kernel::kConvDim);
    answers.add("operator", int(Kernel::kConvolutionalOperator));
    answers.add("iterator", int(Kernel::kIteratorAlgorithm));
    answers.add("strided", Kernel::kStrideSupport == cutlass::conv::StrideSupport::kStrided);
  }
};

// Only a template for SM90 or later defines it.
template <typename Kernel>
struct CollectiveConv;

template <typename Kernel>
struct UnreadCollectiveConv : Undriven {
  static constexpr char const* obstacle() { return nullptr; }
  static constexpr int arch(int) { return Kernel::ArchTag::kMinComputeCapability; }
};

template <typename Given>
constexpr auto reader_for() {
  if constexpr (kWrapsThreadblocks<Given>) return ThreadblockConv<typename Given::UnderlyingKernel>{};
  else if constexpr (kWrapsCollectives<Given>) return reader_for<typename Given::ConvKernel>();
  else if constexpr (!kHasCollectives<Given>) return ThreadblockConv<Given>{};
  else return cute::conditional_t<kReadsCollectives, CollectiveConv<Given>, UnreadCollectiveConv<Given>>{};
}

}  // namespace conformance
