// The arguments of cutlass::conv::device::ConvUniversalAdapter.
#include <string>
#include "cutlass/conv/device/conv_universal_adapter.hpp"

namespace conformance {

inline std::int64_t numbered(std::string const& name, int number) {
  return harness->integer((name + std::to_string(number)).c_str());
}

// From the outermost axis to the channels, as ConvProblemShape has them.
template <typename Shape>
auto requested_tensor_strides(std::string const& name) {
  typename Shape::TensorStride strides;
  for (int axis = 0; axis < Shape::RankT; ++axis) {
    strides[axis] = axis == Shape::RankT - 1 ? 1 : numbered(name + "_stride", Shape::RankT - 2 - axis);
  }
  return strides;
}

template <typename Shape, cutlass::conv::Operator kOperator>
Shape requested_geometry() {
  using cutlass::conv::Operator;
  auto spatial = [](std::string const& name) {
    typename Shape::SpatialExtent values;
    for (int axis = 0; axis < Shape::RankS; ++axis) {
      values[axis] = harness->integer((name + "_" + "dhw"[3 - Shape::RankS + axis]).c_str());
    }
    return values;
  };
  auto extents = [&](char const* count, char const* positions) {
    typename Shape::TensorExtent values;
    values[0] = harness->integer(count);
    for (int axis = 0; axis < Shape::RankS; ++axis) values[axis + 1] = spatial(positions)[axis];
    values[Shape::RankT - 1] = harness->integer("channels");
    return values;
  };
  // Which operand holds the activations, the filters and the outputs.
  char const* const roles = kOperator == Operator::kFprop ? "ABD" : kOperator == Operator::kDgrad ? "DBA" : "BDA";
  auto strides = [&](int role) { return requested_tensor_strides<Shape>({roles[role]}); };
  auto const mode = harness->integer("flipped") ? cutlass::conv::Mode::kConvolution : cutlass::conv::Mode::kCrossCorrelation;
  return Shape(mode, extents("images", "image"), strides(0), extents("filters", "window"),
               strides(1), strides(2), spatial("padding"), spatial("far_padding"), spatial("stride"), spatial("dilation"), 1);
}

// The epilogue sees a matrix. Its rows are nested pixels, or for a filter its columns are nested taps.
template <typename Stride>
void request_output_strides(Stride& stride, std::string const& name) {
  auto& rows = cute::get<0>(stride);
  if constexpr (cute::is_tuple<std::decay_t<decltype(rows)>>::value) {
    cute::for_each(cute::make_seq<cute::rank<0>(Stride{})>{}, [&](auto axis) { cute::get<axis>(rows) = numbered(name + "_stride", axis); });
  } else {
    constexpr int kTaps = cute::rank<1>(Stride{}) - 1;
    cute::for_each(cute::make_seq<kTaps>{}, [&](auto axis) { cute::get<1, axis + 1>(stride) = numbered(name + "_stride", axis); });
    rows = numbered(name + "_stride", kTaps);
  }
}

template <typename Kernel>
auto requested_convolution() {
  typename Kernel::Arguments arguments{};
  arguments.problem_shape = requested_geometry<typename Kernel::ProblemShape, Kernel::DispatchPolicy::ConvOp>();
  request_buffer(arguments.mainloop.ptr_A, "A");
  request_buffer(arguments.mainloop.ptr_B, "B");
  request_optional_buffer(arguments.epilogue.ptr_C, "C");
  request_buffer(arguments.epilogue.ptr_D, "D");
  request_output_strides(arguments.epilogue.dC, "C");
  request_output_strides(arguments.epilogue.dD, "D");
  request_scalars(arguments.epilogue.thread);
  return arguments;
}

}  // namespace conformance
