// Which kind of fused kernel a built one is, by its place in the enumeration of kernel.py.
namespace conformance {

template <typename Kernel, typename = typename Kernel::FusionCallbacks>
constexpr int fuser_of(int) { return 0; }

template <typename Kernel, typename = typename Kernel::Epilogue::ElementVector>
constexpr int fuser_of(int, int = 0) { return 1; }

template <typename Kernel>
constexpr int fuser_of(long) { return Kernel::kReduceKForA ? 2 : 3; }

}  // namespace conformance
