// The arguments of cutlass::gemm::device::SparseGemm.
namespace conformance {

template <typename Device>
char const* plan_sparse(typename Device::EpilogueOutputOp::Params const& scalars) {
  Matrices<typename Device::Arguments> const given;
  cutlass::TensorRef<typename Device::ElementE, typename Device::LayoutE> metadata;
  request_matrix(metadata, "E", "lde");
  return plan_device<Device>({requested_size(), given.a, given.b, given.c, given.d, metadata, scalars, int(harness->integer("slices"))});
}

}  // namespace conformance
