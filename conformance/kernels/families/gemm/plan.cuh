// The arguments of cutlass::gemm::device::GemmUniversal, and its two launches in parallel split-K.
#include "cutlass/gemm/device/gemm_universal.h"

namespace conformance {

template <typename Device>
auto requested_arguments(typename Device::EpilogueOutputOp::Params const& epilogue) {
  using Mode = cutlass::gemm::GemmUniversalMode;
  auto integer = harness->integer;
  bool const batched = integer("batch") > 1;
  bool const by_pointers = harness->has_buffer("pointers_to_A");
  auto matrix = [&](char const* name, char const* array) { return harness->buffer(by_pointers ? array : name); };
  return typename Device::Arguments(
      by_pointers ? Mode::kArray : batched ? Mode::kBatched : Mode::kGemm, {int(integer("m")), int(integer("n")), int(integer("k"))},
      integer(batched ? "batch" : "slices"), epilogue,
      matrix("A", "pointers_to_A"), matrix("B", "pointers_to_B"),
      optional_buffer(by_pointers ? "pointers_to_C" : "C"), matrix("D", "pointers_to_D"),
      integer("stride_a"), integer("stride_b"), integer("stride_c"), integer("stride_d"),
      integer("lda"), integer("ldb"), integer("ldc"), integer("ldd"));
}

// For a column-major D, GemmUniversal wraps an operator that computes the transpose.
template <typename Device>
constexpr bool kTransposes = std::is_same_v<typename Device::LayoutC, cutlass::layout::ColumnMajor>;

// Each slice of K writes its bare product to the workspace. The reduction sums them and runs the epilogue.
template <typename Device, typename Reduction>
char const* plan_parallel_split_k(typename Reduction::OutputOp::Params const& epilogue) {
  using Compute = typename Reduction::OutputOp::ElementCompute;
  auto slices = requested_arguments<Device>({Compute(1), Compute(0)});
  int const m = slices.problem_size.m(), n = slices.problem_size.n();
  int const lines = kTransposes<Device> ? n : m, length = kTransposes<Device> ? m : n;
  slices.mode = cutlass::gemm::GemmUniversalMode::kGemmSplitKParallel;
  slices.ldd = length;
  slices.batch_stride_D = std::int64_t(m) * n;

  CONFORMANCE_TRY(Device::can_implement(slices));
  slices.ptr_D = harness->allocate("workspace", Device::get_workspace_size(slices));
  if (char const* refusal = initialize_and_run<Device>(slices, slices.ptr_D)) return refusal;
  int const count = Device::get_grid_shape(slices).z;
  return plan_reduction<Reduction>({slices.ptr_D, count, {lines, length}, length, slices.batch_stride_D}, epilogue);
}

}  // namespace conformance
