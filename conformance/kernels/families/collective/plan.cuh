// The arguments of a 3.x kernel.
namespace conformance {

// One of a matrix's two strides is the constant 1, and the other is the leading dimension.
template <typename Stride>
auto& leading_dimension(Stride& stride) {
  constexpr int kMode = cute::is_static_v<cute::tuple_element_t<0, Stride>> ? 1 : 0;
  return cute::get<kMode>(stride);
}

template <typename Stride>
void request_strides(Stride& stride, char const* leading, char const* batch) {
  leading_dimension(stride) = harness->integer(leading);
  if constexpr (!cute::is_static_v<cute::tuple_element_t<2, Stride>>) cute::get<2>(stride) = harness->integer(batch);
}

template <typename Value>
void request_number(Value& value, char const* name) {
  value = Value(harness->integer(name));
}

// Not every tile scheduler has each of these arguments. Only the problems of those that do vary them.
template <typename Arguments>
auto request_order(Arguments& scheduler, int) -> decltype(void(scheduler.max_swizzle_size = 1)) {
  request_number(scheduler.max_swizzle_size, "max_swizzle");
  request_number(scheduler.raster_order, "raster");
}

template <typename Arguments>
void request_order(Arguments&, long) {}

template <typename Arguments>
void request_scheduling(Arguments& arguments) {
  int const limit = harness->integer("scheduled_multiprocessors");
  // With a count of 0, CUTLASS asks the device.
  arguments.hw_info.sm_count = limit < 0 ? 0 : limit ? limit : harness->integer("multiprocessors");
  request_number(arguments.hw_info.max_active_clusters, "active_clusters");
  request_order(arguments.scheduler, 0);
  if constexpr (kDividesK<decltype(arguments.scheduler)>) {
    request_number(arguments.scheduler.splits, "splits");
    request_number(arguments.scheduler.decomposition_mode, "decomposition");
    request_number(arguments.scheduler.reduction_mode, "reduction");
  }
}

// A fusion can step through scalars on the device, from batch to batch. The plain epilogue cannot.
template <typename Scalars>
auto step_by_batch(Scalars& scalars, int) -> decltype(void(cute::get<2>(scalars.dAlpha) = 1)) {
  if (scalars.alpha_ptr) cute::get<2>(scalars.dAlpha) = harness->integer("stride_alpha");
  if (scalars.beta_ptr) cute::get<2>(scalars.dBeta) = harness->integer("stride_beta");
}

template <typename Scalars>
void step_by_batch(Scalars&, long) {}

template <typename Scalars>
void request_scalars(Scalars& scalars) {
  using Scalar = decltype(scalars.alpha);
  scalars.alpha = scalar<Scalar>("alpha", "alpha_imaginary");
  scalars.beta = scalar<Scalar>("beta", "beta_imaginary");
  point_at_scalars(scalars, 0);
  step_by_batch(scalars, 0);
}

// The problem's shape, D and the scheduler's arguments, which all kernels take alike.
template <typename Kernel>
auto requested_frame() {
  using Mode = cutlass::gemm::GemmUniversalMode;
  auto integer = [](char const* name) { return int(harness->integer(name)); };
  typename Kernel::Arguments arguments{};
  arguments.mode = integer("batch") > 1 ? Mode::kBatched : Mode::kGemm;
  cute::Shape<int, int, int, int> const shape{integer("m"), integer("n"), integer("k"), integer("batch")};
  arguments.problem_shape = cute::take<0, cute::rank(typename Kernel::ProblemShape{})>(shape);
  request_buffer(arguments.epilogue.ptr_D, "D");
  request_strides(arguments.epilogue.dD, "ldd", "stride_d");
  request_scheduling(arguments);
  return arguments;
}

template <typename Mainloop>
auto request_promotion(Mainloop& mainloop, int) -> decltype(void(mainloop.mma_promotion_interval)) {
  if (int const interval = harness->integer("promotion_interval")) mainloop.mma_promotion_interval = interval;
}

template <typename Mainloop>
void request_promotion(Mainloop&, long) {}

template <typename Mainloop>
void request_operands(Mainloop& mainloop) {
  request_buffer(mainloop.ptr_A, "A");
  request_buffer(mainloop.ptr_B, "B");
  request_strides(mainloop.dA, "lda", "stride_a");
  request_strides(mainloop.dB, "ldb", "stride_b");
  request_promotion(mainloop, 0);
}

}  // namespace conformance
