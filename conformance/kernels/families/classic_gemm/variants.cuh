namespace conformance {

// Which variant a built kernel is, by its place in the enumeration of kernel.py.
template <typename Kernel>
constexpr int kVariant = -1;

template <typename Mma, typename Epilogue, typename Swizzle, bool kSplitKSerial>
constexpr int kVariant<cutlass::gemm::kernel::Gemm<Mma, Epilogue, Swizzle, kSplitKSerial>> = kSplitKSerial;

template <typename Mma, typename Epilogue, typename Swizzle>
constexpr int kVariant<cutlass::gemm::kernel::GemmSplitKParallel<Mma, Epilogue, Swizzle>> = 2;

template <typename Mma, typename Epilogue, typename Swizzle>
constexpr int kVariant<cutlass::gemm::kernel::GemmBatched<Mma, Epilogue, Swizzle>> = 3;

template <typename Mma, typename Epilogue, typename Swizzle>
constexpr int kVariant<cutlass::gemm::kernel::GemmArray<Mma, Epilogue, Swizzle>> = 4;

}  // namespace conformance
