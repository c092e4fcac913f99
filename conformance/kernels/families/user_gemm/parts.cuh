// Takes a user's cutlass::gemm::device::GemmUniversal apart.
namespace conformance {

template <typename Swizzle>
constexpr int kSwizzle = 1;

template <int kWidth>
constexpr int kSwizzle<cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<kWidth>> = kWidth;

template <typename Device>
struct Parts {
  static_assert(sizeof(Device) == 0,
                "UserGemm takes a device::GemmUniversal without gather, scatter or permutation. "
                "A 3.x GemmUniversalAdapter is a UserCollectiveGemm");
};

template <typename A_, typename LayoutA_, typename B_, typename LayoutB_, typename D_, typename LayoutD_,
          typename Accumulator_, typename OpClass_, typename Arch_, typename Tile_, typename Warp_,
          typename Instruction_, typename Op_, typename Swizzle_, int kStages_, int kAlignmentA_, int kAlignmentB_,
          typename Math_, cutlass::ComplexTransform kTransformA, cutlass::ComplexTransform kTransformB>
struct Parts<cutlass::gemm::device::GemmUniversal<A_, LayoutA_, B_, LayoutB_, D_, LayoutD_, Accumulator_, OpClass_,
                                                  Arch_, Tile_, Warp_, Instruction_, Op_, Swizzle_, kStages_,
                                                  kAlignmentA_, kAlignmentB_, Math_, kTransformA, kTransformB>> {
  using A = A_;
  using B = B_;
  using D = D_;
  using LayoutA = LayoutA_;
  using LayoutB = LayoutB_;
  using LayoutD = LayoutD_;
  using Accumulator = Accumulator_;
  using Compute = typename Op_::ElementCompute;
  using OpClass = OpClass_;
  using Arch = Arch_;
  using Swizzle = Swizzle_;
  using Math = Math_;
  using OutputOp = Op_;
  static constexpr int kAlignmentA = kAlignmentA_, kAlignmentB = kAlignmentB_, kAlignmentD = Op_::kCount;
  static constexpr bool kConjugatesA = kTransformA == cutlass::ComplexTransform::kConjugate;
  static constexpr bool kConjugatesB = kTransformB == cutlass::ComplexTransform::kConjugate;
};

}  // namespace conformance
