// Plans one problem through cutlass::conv::device::ImplicitGemmConvolution.
#include <string>
#include "cutlass/conv/device/implicit_gemm_convolution.h"

namespace conformance {

inline int integer(std::string const& name) { return harness->integer(name.c_str()); }

template <typename Size>
Size requested_size(int slices) {
  auto const mode = integer("flipped") ? cutlass::conv::Mode::kConvolution : cutlass::conv::Mode::kCrossCorrelation;
  int const images = integer("images"), channels = integer("channels"), filters = integer("filters");
  auto d = [](std::string name) { return integer(name + "_d"); };
  auto h = [](std::string name) { return integer(name + "_h"); };
  auto w = [](std::string name) { return integer(name + "_w"); };
  if constexpr (std::is_same_v<Size, cutlass::conv::Conv2dProblemSize>) {
    if (integer("derives_output")) {
      return Size({images, h("image"), w("image"), channels}, {filters, h("window"), w("window"), channels},
                  {h("padding"), h("padding"), w("padding"), w("padding")}, {h("stride"), w("stride")},
                  {h("dilation"), w("dilation")}, mode, slices);
    }
    return Size(images, h("image"), w("image"), channels, filters, h("window"), w("window"), h("output"), w("output"),
                h("padding"), w("padding"), h("stride"), w("stride"), h("dilation"), w("dilation"), mode, slices);
  } else {
    if (integer("derives_output")) {
      auto all = [&](char const* name) { return cutlass::make_Coord(d(name), h(name), w(name)); };
      return Size({images, d("image"), h("image"), w("image"), channels},
                  {filters, d("window"), h("window"), w("window"), channels},
                  all("padding"), all("stride"), all("dilation"), mode, slices);
    }
    return Size(images, d("image"), h("image"), w("image"), channels, filters, d("window"), h("window"), w("window"),
                d("output"), h("output"), w("output"), d("padding"), h("padding"), w("padding"),
                d("stride"), h("stride"), w("stride"), d("dilation"), h("dilation"), w("dilation"), mode, slices);
  }
}

template <typename Reference>
Reference requested_tensor(std::string const& name) {
  typename Reference::Layout layout;
  for (int axis = 0; axis < Reference::Layout::kStrideRank; ++axis) {
    layout.stride()[axis] = integer(name + "_stride" + std::to_string(axis));
  }
  return {static_cast<typename Reference::Element*>(optional_buffer(name.c_str())), layout};
}

template <typename Kernel>
auto requested_operands(int slices) {
  typename Kernel::Arguments arguments(requested_size<typename Kernel::ConvProblemSize>(slices));
  arguments.ref_A = requested_tensor<typename Kernel::TensorRefA>("A");
  arguments.ref_B = requested_tensor<typename Kernel::TensorRefB>("B");
  return arguments;
}

template <typename Kernel>
char const* plan_conv(int slices, typename Kernel::EpilogueOutputOp::Params const& scalars) {
  auto arguments = requested_operands<Kernel>(slices);
  arguments.ref_C = requested_tensor<typename Kernel::TensorRefC>("C");
  arguments.ref_D = requested_tensor<typename Kernel::TensorRefC>("D");
  arguments.output_op = scalars;
  arguments.split_k_mode = cutlass::conv::SplitKMode::kSerial;
  return plan_device<cutlass::conv::device::ImplicitGemmConvolution<Kernel>>(arguments);
}

template <typename Kernel, typename Reduction>
char const* plan_parallel_conv(int slices, typename Reduction::OutputOp::Params const& scalars) {
  using Device = cutlass::conv::device::ImplicitGemmConvolution<Kernel>;
  using Element = typename Kernel::ElementC;
  constexpr auto kOperator = Kernel::kConvolutionalOperator;
  auto arguments = requested_operands<Kernel>(slices);
  arguments.split_k_mode = cutlass::conv::SplitKMode::kParallel;
  arguments.output_op = {Element(1), Element(0)};
  void* workspace = harness->allocate("workspace", Device::get_workspace_size(arguments));
  auto const extent = cutlass::conv::implicit_gemm_tensor_c_extent(kOperator, arguments.problem_size);
  arguments.ref_C = arguments.ref_D = {static_cast<Element*>(workspace), Kernel::LayoutC::packed(extent)};
  CONFORMANCE_TRY(Device::can_implement(arguments));
  if (char const* refusal = initialize_and_run<Device>(arguments, workspace)) return refusal;

  auto const size = cutlass::conv::implicit_gemm_problem_size(kOperator, arguments.problem_size);
  Partitions const partitions{workspace, slices, size.mn(), size.n(), std::int64_t(size.m()) * size.n()};
  return plan_reduction<Reduction>(partitions, scalars);
}

}  // namespace conformance
