// Launches a user's GEMM through the planners of the family that it belongs to.
namespace conformance {

inline char const* plan_users(Undriven) { return "the type cannot be driven"; }

template <typename Device, typename Kernel>
char const* plan_users(ThreadblockGemm<Device, Kernel> gemm) {
  using Gemm = decltype(gemm);
  auto const scalars = requested_epilogue<typename Device::EpilogueOutputOp>();
  if constexpr (Gemm::kIsUniversal) {
    auto arguments = requested_arguments<Device>(scalars);
    if constexpr (Gemm::kKind == kStreamK) {
      arguments.avail_sms = harness->integer("stream_k_multiprocessors");
    } else if constexpr (Gemm::furthest_addressing() == kIndexed) {
      if (Gemm::addressing('A')) request_buffer(arguments.ptr_gather_A_indices, "indices_of_A");
      if (Gemm::addressing('B')) request_buffer(arguments.ptr_gather_B_indices, "indices_of_B");
      if (Gemm::addressing('D')) request_buffer(arguments.ptr_scatter_D_indices, "indices_of_D");
    } else if constexpr (Gemm::splits_in_parallel(kUserHasReference)) {
      using Reduction = typename Gemm::template Summing<>::Type;
      if (harness->integer("parallel")) return plan_parallel_split_k<Device, Reduction>(requested_scalars<typename Reduction::OutputOp>());
    }
    return plan_device<Device>(arguments);
  } else if constexpr (Gemm::kKind == kGrouped) {
    return plan_groups<Kernel>(scalars);
  } else if constexpr (Gemm::kKind == kSparse) {
    return plan_sparse<Device>(scalars);
  } else if constexpr (Gemm::kKind == kBatched) {
    return plan_batched<Device>(scalars);
  } else if constexpr (Gemm::kKind == kArray) {
    return plan_array<Device>(scalars);
  } else {
    return plan_slices<Device>(scalars);
  }
}

// The class that lays out the scales of A and B.
template <typename Kernel>
auto scales_of() {
  if constexpr (kIsBlockwise<Kernel>) return typename Kernel::CollectiveMainloop::ScaleConfig{};
  else return typename Kernel::CollectiveMainloop::Sm1xxBlkScaledConfig{};
}

template <typename Gemm, typename Arguments>
void request_groups_tensors(Arguments& arguments, GroupShapes const& shapes) {
  auto& mainloop = arguments.mainloop;
  if constexpr (Gemm::kHasSource) request_matrices(arguments.epilogue.ptr_C, arguments.epilogue.dC, "C");
  if constexpr (kTakesScales<typename Gemm::Kernel>) {
    using Scales = decltype(scales_of<typename Gemm::Kernel>());
    request_buffer(mainloop.ptr_SFA, "pointers_to_SFA");
    request_buffer(mainloop.ptr_SFB, "pointers_to_SFB");
    set_layouts(mainloop.layout_SFA, "layouts_of_SFA", shapes, [](auto shape) { return Scales::tile_atom_to_shape_SFA(cute::append<4>(shape, 1)); });
    set_layouts(mainloop.layout_SFB, "layouts_of_SFB", shapes, [](auto shape) { return Scales::tile_atom_to_shape_SFB(cute::append<4>(shape, 1)); });
  }
}

template <typename Gemm, typename Arguments>
void request_tensors(Arguments& arguments) {
  using Kernel = typename Gemm::Kernel;
  using Mainloop = typename Gemm::Mainloop;
  auto& mainloop = arguments.mainloop;
  if constexpr (Gemm::kHasSource) {
    request_optional_buffer(arguments.epilogue.ptr_C, "C");
    request_strides(arguments.epilogue.dC, "ldc", "stride_c");
  }
  if constexpr (kTakesWeightScales<Kernel>) {
    if constexpr (!cute::is_void_v<typename Mainloop::ElementScale>) {
      request_buffer(mainloop.ptr_S, "scales");
      request_strides(mainloop.dS, "ld_scales", "stride_scales");
      request_number(mainloop.group_size, "group_size");
    }
    if constexpr (!cute::is_void_v<typename Mainloop::ElementZero>) request_buffer(mainloop.ptr_Z, "zeros");
  } else if constexpr (kTakesScales<Kernel>) {
    using Scales = decltype(scales_of<Kernel>());
    request_buffer(mainloop.ptr_SFA, "SFA");
    request_buffer(mainloop.ptr_SFB, "SFB");
    mainloop.layout_SFA = Scales::tile_atom_to_shape_SFA(cute::append<4>(arguments.problem_shape, 1));
    mainloop.layout_SFB = Scales::tile_atom_to_shape_SFB(cute::append<4>(arguments.problem_shape, 1));
  }
  if constexpr (scales_its_output<typename Gemm::Epilogue::ThreadEpilogueOp>()) {
    request_buffer(arguments.epilogue.thread.block_scale_factor_ptr, "SFD");
    request_buffer(arguments.epilogue.thread.norm_constant_ptr, "norm");
  }
}

template <typename Device, typename Kernel>
char const* plan_arguments(typename Kernel::Arguments& arguments) {
  request_slope(arguments.epilogue.thread);
  if constexpr (kIsBlockwise<Kernel>) repeat_promotion_interval<typename Kernel::CollectiveMainloop>(arguments.mainloop, 0);
  if constexpr (!cute::is_static_v<typename Kernel::DispatchPolicy::ClusterShape>) {
    dim3 const cluster(cluster_extent<Kernel, 0>(), cluster_extent<Kernel, 1>(), 1);
    arguments.hw_info.cluster_shape = arguments.hw_info.cluster_shape_fallback = cluster;
  }
  return plan_device<Device>(arguments);
}

template <typename Device, typename Kernel>
char const* plan_users(CollectiveGemm<Device, Kernel> gemm) {
  using Gemm = decltype(gemm);
  if constexpr (kHasGroups<Kernel>) {
    auto const shapes = requested_shapes<cute::Shape<int, int, int>>();
    auto arguments = requested_groups<Kernel>(shapes);
    request_groups_tensors<Gemm>(arguments, shapes);
    return plan_arguments<Device, Kernel>(arguments);
  } else {
    auto arguments = requested_frame<Kernel>();
    if constexpr (kTakesMetadata<Kernel>) {
      using Compressor = typename Gemm::template Compressor<>;
      if (char const* refusal = plan_compression<Compressor, typename Gemm::Mainloop::SparseConfig>(arguments)) return refusal;
    } else {
      request_operands(arguments.mainloop);
    }
    request_scalars(arguments.epilogue.thread);
    request_tensors<Gemm>(arguments);
    return plan_arguments<Device, Kernel>(arguments);
  }
}

}  // namespace conformance
