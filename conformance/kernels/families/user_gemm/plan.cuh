namespace conformance {

template <typename Device, typename Reduction>
char const* plan_user_gemm() {
  auto arguments = requested_arguments<Device>(requested_scalars<typename Parts<Device>::OutputOp>());
  if constexpr (std::is_same_v<typename Parts<Device>::Swizzle, cutlass::gemm::threadblock::ThreadblockSwizzleStreamK>) {
    arguments.avail_sms = harness->integer("stream_k_multiprocessors");
  } else if constexpr (!std::is_void_v<Reduction>) {
    if (harness->integer("parallel")) {
      return plan_parallel_split_k<Device, Reduction>(requested_scalars<typename Reduction::OutputOp>());
    }
  }
  return plan_device<Device>(arguments);
}

}  // namespace conformance
