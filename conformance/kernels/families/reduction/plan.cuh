// Plans one launch through cutlass::reduction::device::ReduceSplitK, from a workspace to the harness's C and D.
#include "cutlass/reduction/device/reduce_split_k.h"

namespace conformance {

struct Partitions {
  void* address;
  int count;
  cutlass::MatrixCoord extent;
  std::int64_t row_stride;
  std::int64_t stride;
};

template <typename Reduction>
char const* plan_reduction(Partitions const& partitions, typename Reduction::OutputOp::Params const& scalars) {
  using Device = cutlass::reduction::device::ReduceSplitK<Reduction>;
  using cutlass::layout::RowMajor;
  auto matrix = [](char const* name, char const* stride) {
    return typename Reduction::OutputTensorRef(
        static_cast<typename Reduction::ElementOutput*>(optional_buffer(name)), RowMajor(harness->integer(stride)));
  };
  typename Device::Arguments const arguments(
      partitions.extent, partitions.count, partitions.stride,
      {static_cast<typename Reduction::ElementWorkspace*>(partitions.address), RowMajor(partitions.row_stride)},
      matrix("D", "ldd"), matrix("C", "ldc"), scalars);
  return plan_device<Device>(arguments);
}

}  // namespace conformance
