// Tells which of the 2.x GEMMs a device-level class runs, and reads it.
#include "cutlass/gemm/kernel/gemm.h"
#include "cutlass/gemm/kernel/gemm_array.h"
#include "cutlass/gemm/kernel/gemm_batched.h"
#include "cutlass/gemm/kernel/gemm_grouped.h"
#include "cutlass/gemm/kernel/gemm_splitk_parallel.h"
#include "cutlass/gemm/kernel/sparse_gemm.h"

namespace conformance {

namespace kernels = cutlass::gemm::kernel;

// In the order of `Kind` in built.py. The variants of ClassicGemm come first, in their own order.
enum Kind { kPlain, kSerial, kParallel, kBatched, kArray, kUniversal, kStreamK, kGrouped, kSparse, kOtherKind };

// Overloads, because users often derive a class from CUTLASS's kernel.
constexpr Kind kind_of(void const*) { return kOtherKind; }
template <typename Mma, typename Epilogue, typename Swizzle, bool kSplits>
constexpr Kind kind_of(kernels::Gemm<Mma, Epilogue, Swizzle, kSplits> const*) { return kSplits ? kSerial : kPlain; }
template <typename... Parts>
constexpr Kind kind_of(kernels::GemmSplitKParallel<Parts...> const*) { return kParallel; }
template <typename... Parts>
constexpr Kind kind_of(kernels::GemmBatched<Parts...> const*) { return kBatched; }
template <typename... Parts>
constexpr Kind kind_of(kernels::GemmArray<Parts...> const*) { return kArray; }
template <typename... Parts>
constexpr Kind kind_of(kernels::GemmUniversal<Parts...> const*) { return kUniversal; }
template <typename... Parts>
constexpr Kind kind_of(kernels::GemmUniversalStreamk<Parts...> const*) { return kStreamK; }
template <typename Mma, typename Epilogue, typename Swizzle, kernels::GroupScheduleMode kMode, bool kTransposed>
constexpr Kind kind_of(kernels::GemmGrouped<Mma, Epilogue, Swizzle, kMode, kTransposed> const*) { return kGrouped; }
template <typename Mma, typename Epilogue, typename Swizzle, bool kSplits>
constexpr Kind kind_of(kernels::SparseGemm<Mma, Epilogue, Swizzle, kSplits> const*) { return kSparse; }

// How an iterator finds its lines.
enum Addressing { kStrided, kIndexed, kPermuted };

template <bool kHasIndices, typename Permutation>
constexpr Addressing kAddressingWith = !cute::is_same_v<Permutation, cutlass::layout::NoPermute> ? kPermuted
                                       : kHasIndices ? kIndexed : kStrided;

template <typename Iterator>
constexpr Addressing kAddressing = kStrided;

template <typename Shape, typename Element, typename Layout, int kRank, typename Map, typename Access, bool kGathers, typename Permutation>
constexpr Addressing kAddressing<cutlass::transform::threadblock::PredicatedTileAccessIterator<
    Shape, Element, Layout, kRank, Map, Access, kGathers, Permutation>> = kAddressingWith<kGathers, Permutation>;

template <typename Shape, typename Element, typename Layout, int kRank, typename Map, int kAccess, bool kGathers, typename Permutation>
constexpr Addressing kAddressing<cutlass::transform::threadblock::PredicatedTileIterator<
    Shape, Element, Layout, kRank, Map, kAccess, kGathers, Permutation>> = kAddressingWith<kGathers, Permutation>;

template <typename Map, typename Element, bool kScatters, typename Permutation, bool kPlainStores>
constexpr Addressing kAddressing<cutlass::epilogue::threadblock::PredicatedTileIterator<
    Map, Element, kScatters, Permutation, kPlainStores>> = kAddressingWith<kScatters, Permutation>;

template <typename Layout>
constexpr int kLayout = place_among<Layout, cutlass::layout::ColumnMajor, cutlass::layout::RowMajor>();

CONFORMANCE_ASK(kHasOutputIterator, typename T::Epilogue::OutputTileIterator);
CONFORMANCE_ASK(kHasVisitors, typename T::FusionCallbacks);
CONFORMANCE_ASK(kHasTransforms, decltype(T::kTransformA));
CONFORMANCE_ASK(kIsAdapter, decltype(T::kInternalTranspose));

template <typename Device_, typename Kernel_>
struct ThreadblockGemm {
  using Device = Device_;
  using Kernel = Kernel_;
  static constexpr int kApi = 2;
  static constexpr Kind kKind = kind_of((Kernel const*)nullptr);
  static constexpr bool kIsUniversal = kKind == kUniversal || kKind == kStreamK;

  static constexpr bool is_transposed() { return cute::is_same_v<typename Device::LayoutC, cutlass::layout::ColumnMajor>; }

  // Of A, B or D as the user sees them.
  static constexpr Addressing addressing(char operand) {
    if (operand == 'D') return kAddressing<typename Kernel::Epilogue::OutputTileIterator>;
    bool const is_first = (operand == 'A') != is_transposed();
    return is_first ? kAddressing<typename Kernel::Mma::IteratorA> : kAddressing<typename Kernel::Mma::IteratorB>;
  }

  static constexpr int furthest_addressing() { return addressing('A') | addressing('B') | addressing('D'); }

  static constexpr char const* obstacle() {
    if constexpr (kHasVisitors<Kernel>) {
      return "whose epilogue is a visitor tree";
    } else if constexpr (kKind == kOtherKind) {
      return "which is none of the GEMMs that the harness knows";
    } else if constexpr (!kHasOutputIterator<Kernel>) {
      return "whose epilogue is not built on a tile iterator";
    } else if constexpr (obstacle_in_output_op<typename Device::EpilogueOutputOp>() != nullptr) {
      return obstacle_in_output_op<typename Device::EpilogueOutputOp>();
    } else if constexpr (!kLayout<typename Device::LayoutA> || !kLayout<typename Device::LayoutB> || !kLayout<typename Device::LayoutC>) {
      return "with a layout that is neither row-major nor column-major";
    } else if constexpr (!kElement<typename Device::ElementA> || !kElement<typename Device::ElementB> || !kElement<typename Device::ElementC>) {
      return "with a type of elements that the harness does not know";
    } else if constexpr (furthest_addressing() >= kPermuted) {
      return "that permutes a tensor";
    } else if constexpr (furthest_addressing() == kIndexed && kKind != kUniversal) {
      return "that gathers or scatters, and is no plain GemmUniversal";
    } else if constexpr (kKind == kSparse && cutlass::sizeof_bits<typename Device::ElementA>::value != 8 && cutlass::sizeof_bits<typename Device::ElementA>::value != 16) {
      return "whose sparse operand has neither 8 nor 16 bits";
    } else {
      return nullptr;
    }
  }

  static constexpr int arch(int declared) {
    if constexpr (kKind == kOtherKind) return declared;
    else if constexpr (kKind == kGrouped || kIsAdapter<Device> || !kHasArch<Device>) return arch_for<Kernel>(declared);
    else return Device::ArchTag::kMinComputeCapability;
  }

  // The harness sums the slices with a linear epilogue of its own, which must be all that the kernel has.
  static constexpr bool splits_in_parallel(bool has_reference) {
    using Op = typename Device::EpilogueOutputOp;
    return kKind == kUniversal && !has_reference && furthest_addressing() == kStrided &&
           activation_of((Op const*)nullptr) == 1 && scale_type_of((Op const*)nullptr) == epilogues::ScaleType::Default;
  }

  template <typename Op = typename Device::EpilogueOutputOp>
  struct Summing {
    using D = typename Device::ElementC;
    using Type = ReductionOf<D, epilogues::LinearCombination<D, Op::kCount, typename Op::ElementAccumulator, typename Op::ElementCompute>>;
  };

  static constexpr int shared_bytes() { return sizeof(typename Kernel::SharedStorage); }

  static constexpr auto main_entry() {
    if constexpr (kIsUniversal) return &cutlass::Kernel2<Kernel>;
    else return &cutlass::Kernel<Kernel>;
  }

  template <bool kHasReference>
  static constexpr auto second_entry() {
    if constexpr (kKind == kParallel) return &cutlass::Kernel<typename Device::ReductionKernel>;
    else if constexpr (splits_in_parallel(kHasReference)) return &cutlass::Kernel<typename Summing<>::Type>;
    else return main_entry();
  }

  static constexpr void read(Answers& answers, bool has_reference) {
    using Op = typename Device::EpilogueOutputOp;
    read_mainloop<Device, Kernel>(answers);
    read_output_op<Op>(answers);
    answers.add("kind", kKind);
    answers.add("splits_in_parallel", splits_in_parallel(has_reference));
    answers.add("a", kElement<typename Device::ElementA>);
    answers.add("b", kElement<typename Device::ElementB>);
    answers.add("output", kElement<typename Device::ElementC>);
    answers.add("layout_a", kLayout<typename Device::LayoutA>);
    answers.add("layout_b", kLayout<typename Device::LayoutB>);
    answers.add("layout_output", kLayout<typename Device::LayoutC>);
    answers.add("alignment_output", Op::kCount);
    answers.add("gather_a", addressing('A'));
    answers.add("gather_b", addressing('B'));
    answers.add("scatter_d", addressing('D'));
    if constexpr (kHasTransforms<Device>) {
      answers.add("conjugate_a", Device::kTransformA == cutlass::ComplexTransform::kConjugate);
      answers.add("conjugate_b", Device::kTransformB == cutlass::ComplexTransform::kConjugate);
    }
    if constexpr (kKind == kGrouped) answers.add("grouping", Kernel::ProblemVisitor::kRequiresPrecomputation);
    if constexpr (kKind == kSparse) answers.add("splits", Kernel::kSplitKSerial);
  }
};

}  // namespace conformance
