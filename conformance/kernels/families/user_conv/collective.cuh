// Reads a convolution of the 3.x API.
namespace conformance {

template <typename Kernel_>
struct CollectiveConv {
  using Kernel = Kernel_;
  static constexpr int kApi = 3, kArch = Kernel::ArchTag::kMinComputeCapability;

  static constexpr char const* obstacle() {
    if constexpr (kArch > 90) return "for Blackwell";
    else if constexpr (!cute::is_same_v<typename Kernel::ElementC, typename Kernel::ElementD>) return "whose C and D differ in type";
    else return obstacle_in_epilogue<typename Kernel::CollectiveEpilogue>();
  }

  static constexpr int arch(int) { return kArch; }
  static constexpr int shared_bytes() { return Kernel::SharedStorageSize; }
  static constexpr auto main_entry() { return &cutlass::device_kernel<Kernel>; }
  template <bool>
  static constexpr auto second_entry() { return main_entry(); }

  static constexpr void read(Answers& answers, bool) {
    read_collectives<cutlass::conv::device::ConvUniversalAdapter<Kernel>, Kernel>(answers);
    answers.add("rank", Kernel::DispatchPolicy::NumSpatialDimensions);
    answers.add("operator", int(Kernel::DispatchPolicy::ConvOp));
  }
};

}  // namespace conformance
