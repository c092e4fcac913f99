namespace conformance {

// Fills the warps' fragments from memory, where a GEMM would run its mainloop, and then runs the epilogue.
template <typename Epilogue>
struct EpilogueAlone {
  using WarpMma = typename Epilogue::WarpMmaOperator;
  using Warps = typename Epilogue::WarpCount;
  using Iterator = typename Epilogue::OutputTileIterator;
  using SharedStorage = typename Epilogue::SharedStorage;
  static constexpr int kThreads = 32 * Warps::kCount;

  struct Params {
    cutlass::MatrixCoord extent;
    // A matrix of whole tiles for each of the warps along K.
    typename WarpMma::ElementC* accumulators;
    long long row_stride;
    long long partition_stride;
    typename Iterator::Element* c;
    typename Iterator::Params c_layout;
    typename Iterator::Element* d;
    typename Iterator::Params d_layout;
    typename Epilogue::OutputOp::Params scalars;
  };

  CUTLASS_DEVICE void operator()(Params const& params, SharedStorage& storage) {
    int const thread = threadIdx.x, warp = thread / 32, lane = thread % 32;
    cutlass::MatrixCoord const corner(int(blockIdx.x) * Epilogue::Shape::kM, int(blockIdx.y) * Epilogue::Shape::kN);

    // CUTLASS numbers warps along M, then N, then K.
    int const row = corner.row() + warp % Warps::kM * WarpMma::Shape::kM;
    int const column = corner.column() + warp / Warps::kM % Warps::kN * WarpMma::Shape::kN;
    int const partition = warp / (Warps::kM * Warps::kN);
    auto* const mine = params.accumulators + partition * params.partition_stride + row * params.row_stride + column;
    typename Epilogue::AccumulatorTile accumulators;
    typename WarpMma::IteratorC({mine, cutlass::layout::RowMajor(params.row_stride)}, lane).load(accumulators);

    Iterator const c(params.c_layout, params.c, params.extent, thread, corner);
    Iterator const d(params.d_layout, params.d, params.extent, thread, corner);
    Epilogue(storage, thread, warp, lane)(typename Epilogue::OutputOp(params.scalars), d, accumulators, c);
  }
};

}  // namespace conformance
