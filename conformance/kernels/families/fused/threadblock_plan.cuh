// The arguments of the three fused kernels of the 2.x API.
#include "cutlass/gemm/device/gemm_universal_base.h"

namespace conformance {

// All three start with the mode, the size, and the count of batches or slices.
template <typename Kernel, typename... Rest>
typename Kernel::Arguments with_mode_and_size(Rest const&... rest) {
  using Mode = cutlass::gemm::GemmUniversalMode;
  auto integer = [](char const* name) { return int(harness->integer(name)); };
  bool const batched = integer("batch") > 1;
  return typename Kernel::Arguments(batched ? Mode::kBatched : Mode::kGemm, {integer("m"), integer("n"), integer("k")},
                                    integer(batched ? "batch" : "slices"), rest...);
}

// The visitors read C and write D, so the kernel gets neither.
template <typename Kernel>
auto requested_for_visitors(typename Kernel::FusionCallbacks::Arguments const& fusion) {
  auto integer = harness->integer;
  std::int64_t const none = 0;
  return with_mode_and_size<Kernel>(fusion, harness->buffer("A"), harness->buffer("B"), nullptr, nullptr,
                                    integer("stride_a"), integer("stride_b"), none, none,
                                    integer("lda"), integer("ldb"), none, none);
}

template <typename Kernel>
auto requested_for_broadcast() {
  using OutputOp = typename Kernel::EpilogueOutputOp;
  auto integer = harness->integer;
  auto buffer = harness->buffer;
  auto if_stored = [](char const* name) { return OutputOp::kStoreT ? harness->integer(name) : 0; };
  return with_mode_and_size<Kernel>(
      requested_scalars<OutputOp>(), buffer("A"), buffer("B"), optional_buffer("C"), buffer("D"), buffer("column0"),
      OutputOp::kStoreT ? buffer("store0") : nullptr,
      integer("stride_a"), integer("stride_b"), integer("stride_c"), integer("stride_d"), integer("stride_column0"),
      if_stored("stride_store0"), integer("lda"), integer("ldb"), integer("ldc"), integer("ldd"), 0, if_stored("ldstore0"));
}

template <typename Kernel>
auto requested_for_k_sums() {
  auto integer = harness->integer;
  auto buffer = harness->buffer;
  return with_mode_and_size<Kernel>(
      requested_scalars<typename Kernel::EpilogueOutputOp>(), buffer("A"), buffer("B"), optional_buffer("C"), buffer("D"), buffer("sums"),
      integer("stride_a"), integer("stride_b"), integer("stride_c"), integer("stride_d"), integer("stride_sums"),
      integer("lda"), integer("ldb"), integer("ldc"), integer("ldd"), integer("ldsums"));
}

}  // namespace conformance
