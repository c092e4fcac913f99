// Plans one GEMM problem through cutlass::gemm::device::GemmUniversal.
#include "cutlass/gemm/device/gemm_universal.h"

namespace conformance {

// For a column-major D, GemmUniversal wraps a transposed operator, and does not pass the adapter on to it.
template <typename Device, typename = void>
struct Unwrapped {
  using Operator = Device;
  static auto arguments(typename Device::Arguments const& given) { return given; }
};

template <typename Device>
struct Unwrapped<Device, std::void_t<typename Device::UnderlyingOperator>> {
  using Operator = typename Device::UnderlyingOperator;
  static auto arguments(typename Device::Arguments const& given) {
    return Device::to_underlying_arguments(given);
  }
};

template <typename Device>
auto requested_arguments(typename Device::EpilogueOutputOp::Params const& epilogue) {
  using Mode = cutlass::gemm::GemmUniversalMode;
  auto integer = harness->integer;
  bool const batched = integer("batch") > 1;
  return Unwrapped<Device>::arguments(typename Device::Arguments(
      batched ? Mode::kBatched : Mode::kGemm, {int(integer("m")), int(integer("n")), int(integer("k"))},
      integer(batched ? "batch" : "slices"), epilogue,
      harness->buffer("A"), harness->buffer("B"), harness->buffer("C"), harness->buffer("D"),
      integer("stride_a"), integer("stride_b"), integer("stride_c"), integer("stride_d"),
      integer("lda"), integer("ldb"), integer("ldc"), integer("ldd")));
}

// Plain, batched, serial split-K and stream-K.
template <typename Device>
char const* plan_gemm(char const* entry, typename Device::Arguments const& arguments) {
  using Operator = typename Unwrapped<Device>::Operator;
  Recorder recorder(entry, sizeof(typename Device::GemmKernel::Params));
  CONFORMANCE_TRY(Operator::can_implement(arguments, &recorder));
  void* workspace = harness->allocate("workspace", Operator::get_workspace_size(arguments, &recorder));
  Operator gemm;
  CONFORMANCE_TRY(gemm.initialize(arguments, workspace, nullptr, &recorder));
  CONFORMANCE_TRY(gemm.run(nullptr, &recorder));
  return nullptr;
}

// Each slice of K writes its bare product to the workspace. The reduction sums them and runs the epilogue.
template <typename Device, typename Reduction>
char const* plan_parallel_split_k(char const* entry, char const* reduction_entry,
                                  typename Reduction::OutputOp::Params const& epilogue) {
  using Operator = typename Unwrapped<Device>::Operator;
  using Compute = typename Reduction::OutputOp::ElementCompute;

  auto const whole = requested_arguments<Device>({Compute(1), Compute(0)});
  int const rows = whole.problem_size.m(), columns = whole.problem_size.n();
  auto slices = whole;
  slices.mode = cutlass::gemm::GemmUniversalMode::kGemmSplitKParallel;
  slices.ldd = columns;
  slices.batch_stride_D = std::int64_t(rows) * columns;

  Recorder recorder(entry, sizeof(typename Device::GemmKernel::Params));
  CONFORMANCE_TRY(Operator::can_implement(slices, &recorder));
  slices.ptr_D = harness->allocate("workspace", Operator::get_workspace_size(slices, &recorder));
  Operator gemm;
  CONFORMANCE_TRY(gemm.initialize(slices, slices.ptr_D, nullptr, &recorder));
  CONFORMANCE_TRY(gemm.run(nullptr, &recorder));

  int const count = Operator::get_grid_shape(slices, &recorder).z;
  return plan_reduction<Reduction>(
      reduction_entry, {slices.ptr_D, count, {rows, columns}, columns, slices.batch_stride_D}, epilogue);
}

}  // namespace conformance
