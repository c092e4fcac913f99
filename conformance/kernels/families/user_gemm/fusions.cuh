// Reads the epilogue of a 3.x kernel. GEMMs and convolutions have it in common.
namespace conformance {

CONFORMANCE_ASK(kHasScalars, decltype(T::thread.alpha), decltype(T::thread.beta));
CONFORMANCE_ASK(kIsFusion, decltype(T::IsEltActSupported), decltype(T::IsAuxOutSupported));

template <typename Epilogue>
constexpr char const* obstacle_in_epilogue() {
  if constexpr (!kHasScalars<typename Epilogue::Arguments>) return "whose epilogue is a visitor tree with arguments of its own";
  else if constexpr (kIsFusion<typename Epilogue::ThreadEpilogueOp>) return nullptr;
  else return obstacle_in_output_op<typename Epilogue::ThreadEpilogueOp>();
}

template <typename Op>
constexpr bool scales_its_output() {
  if constexpr (kIsFusion<Op>) return Op::IsBlockScaleSupported;
  else return false;
}

template <typename Epilogue>
constexpr void read_epilogue(Answers& answers) {
  using Op = typename Epilogue::ThreadEpilogueOp;
  answers.add("epi_tma", !cute::is_void_v<typename Epilogue::GmemTiledCopyD> &&
                             cutlass::detail::is_tma_copy_engine<typename Epilogue::GmemTiledCopyD>());
  if constexpr (kIsFusion<Op>) {
    using Compute = typename Op::ElementCompute;
    answers.add_name<Op>("epilogue");
    answers.add("compute", kElement<Compute>);
    answers.add("activation", Op::IsEltActSupported ? kActivation<typename Op::ActivationFn, Compute> : 1);
    answers.add("ignores_c", !Op::IsSourceSupported);
    answers.add("has_bias", Op::IsPerRowBiasSupported || Op::IsPerColBiasSupported);
    answers.add("has_scales", Op::IsScaleFactorSupported || Op::IsPerRowScaleSupported || Op::IsPerColScaleSupported);
    answers.add("has_aux", Op::IsAuxOutSupported || Op::IsAuxInSupported);
    answers.add("has_amax", Op::IsAbsMaxSupported);
    if constexpr (Op::IsBlockScaleSupported) {
      answers.add("sfd", kElement<typename Op::ElementBlockScaleFactor>);
      answers.add("sfd_vector", Op::SFVecSize);
      answers.add("sfd_in_rows", cute::is_same_v<typename Op::GmemLayoutTagScalefactor, cutlass::layout::RowMajor>);
    }
  } else {
    read_output_op<Op>(answers);
  }
}

// An extent that is given at run time gets 2 along M, which two SMs need, and otherwise 1.
template <typename Kernel, int kAxis>
constexpr int cluster_extent() {
  using Extent = cute::tuple_element_t<kAxis, typename Kernel::DispatchPolicy::ClusterShape>;
  if constexpr (cute::is_static_v<Extent>) return Extent::value;
  else return kAxis ? 1 : 2;
}

template <typename Device, typename Kernel>
constexpr void read_collectives(Answers& answers) {
  using Cluster = cutlass::gemm::GemmShape<cluster_extent<Kernel, 0>(), cluster_extent<Kernel, 1>(), cluster_extent<Kernel, 2>()>;
  read_epilogue<typename Kernel::CollectiveEpilogue>(answers);
  answers.add("api", 3);
  answers.add("threads", Kernel::MaxThreadsPerBlock);
  answers.add("stages", Kernel::DispatchPolicy::Stages);
  answers.add_shape<typename Device::ThreadblockShape>("tile");
  answers.add_shape<Cluster>("cluster");
  answers.add("a", kElement<typename Device::ElementA>);
  answers.add("b", kElement<typename Device::ElementB>);
  answers.add("source", kElement<typename Device::ElementC>);
  answers.add("output", kElement<typename Device::ElementD>);
  answers.add("accumulator", kElement<typename Device::ElementAccumulator>);
  answers.add("alignment_a", Device::kAlignmentA);
  answers.add("alignment_b", Device::kAlignmentB);
  answers.add("alignment_source", Device::kAlignmentC);
  answers.add("alignment_output", Device::kAlignmentD);
}

}  // namespace conformance
