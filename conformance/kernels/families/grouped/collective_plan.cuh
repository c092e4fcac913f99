// The arguments of a 3.x kernel that takes arrays of pointers. Where groups have strides or layouts of their own,
// the argument is a pointer to those, and otherwise it is the one value.
namespace conformance {

using GroupShapes = std::vector<cute::Shape<int, int, int>>;

template <typename Pointers, typename Stride>
void request_matrices(Pointers& pointers, Stride& stride, std::string const& name) {
  request_optional_buffer(pointers, ("pointers_to_" + name).c_str());
  if constexpr (std::is_pointer_v<Stride>) {
    static_assert(sizeof(*stride) == sizeof(std::int64_t), "the buffer holds one leading dimension for each group");
    if (pointers) request_buffer(stride, ("strides_of_" + name).c_str());
  } else if (pointers) {
    leading_dimension(stride) = harness->integer(("stride_of_" + name).c_str());
  }
}

template <typename Layout, typename Make>
void set_layouts(Layout& layout, char const* name, GroupShapes const& shapes, Make make) {
  if constexpr (std::is_pointer_v<Layout>) {
    std::vector<std::remove_pointer_t<Layout>> layouts;
    for (auto const& shape : shapes) layouts.push_back(make(shape));
    size_t const bytes = layouts.size() * sizeof(*layout);
    layout = static_cast<Layout>(harness->allocate(name, bytes));
    cudaMemcpy(layout, layouts.data(), bytes, cudaMemcpyHostToDevice);
  } else {
    layout = make(shapes[0]);
  }
}

// A fusion steps through its arrays of scalars by a stride. The plain epilogue has none.
template <typename Scalars>
auto step_by_group(Scalars& scalars, int) -> decltype(void(scalars.dAlpha)) {
  cute::get<2>(scalars.dAlpha) = cute::get<2>(scalars.dBeta) = 1;
}

template <typename Scalars>
void step_by_group(Scalars&, long) {}

// The result points into `shapes`.
template <typename Kernel>
auto requested_groups(GroupShapes const& shapes) {
  using Mode = cutlass::gemm::GemmUniversalMode;
  typename Kernel::Arguments arguments{};
  if constexpr (std::is_pointer_v<typename Kernel::StrideA>) {
    arguments.mode = Mode::kGrouped;
    arguments.problem_shape.num_groups = shapes.size();
    arguments.problem_shape.host_problem_shapes = harness->integer("hides_shapes") ? nullptr : shapes.data();
    request_buffer(arguments.problem_shape.problem_shapes, "shapes");
  } else {
    arguments.mode = Mode::kArray;
    arguments.problem_shape = {cute::append<4>(shapes[0], int(shapes.size()))};
  }
  request_matrices(arguments.mainloop.ptr_A, arguments.mainloop.dA, "A");
  request_matrices(arguments.mainloop.ptr_B, arguments.mainloop.dB, "B");
  request_matrices(arguments.epilogue.ptr_D, arguments.epilogue.dD, "D");

  auto& scalars = arguments.epilogue.thread;
  if (harness->integer("has_own_scalars")) {
    request_buffer(scalars.alpha_ptr_array, "pointers_to_alpha");
    // With no C, CUTLASS refuses any pointer to a beta.
    if (!std::is_void_v<typename Kernel::ElementC>) request_buffer(scalars.beta_ptr_array, "pointers_to_beta");
    step_by_group(scalars, 0);
  } else {
    request_scalars(scalars);
  }
  request_scheduling(arguments);
  return arguments;
}

}  // namespace conformance
