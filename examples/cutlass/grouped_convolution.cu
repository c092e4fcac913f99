#include "42_ampere_tensorop_group_conv/ampere_tensorop_group_conv.cu"

// A window of 3x3 with no padding.
cutlass::Status in_groups(ElementInputA* x, ElementInputB* w, ElementOutput* y, int height, int width, int groups,
                          int channels, int filters) {
  cutlass::Tensor4DCoord const of_x{1, height + 2, width + 2, groups * channels}, of_w{groups * filters, 3, 3, channels},
      of_y{1, height, width, groups * filters};
  cutlass::conv::Conv2dProblemSize const size(of_x, of_w, {0, 0, 0, 0}, {1, 1}, {1, 1}, of_y,
                                              cutlass::conv::Mode::kCrossCorrelation, 1, groups);
  auto const packed = cutlass::layout::TensorNHWC::packed;
  return OptimizedSingleGroupOperation()({size, {x, packed(of_x)}, {w, packed(of_w)}, {y, packed(of_y)}, {y, packed(of_y)}, {1, 0}});
}
