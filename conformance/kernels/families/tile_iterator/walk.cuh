namespace conformance {

// Each block walks one strip of a matrix. Every thread writes out its fragments, and counts what it visits.
template <typename Accesses>
struct TileWalk {
  using Element = typename Accesses::Element;
  using Layout = typename Accesses::Layout;
  using Tile = typename Accesses::Shape;
  using ThreadMap = typename Accesses::ThreadMap;
  static constexpr int kThreads = ThreadMap::kThreads;
  static constexpr int kWidth = Accesses::AccessType::kElements;
  static constexpr int kElements = ThreadMap::Iterations::kCount * ThreadMap::kElementsPerAccess;
  static constexpr bool kGoesDown = Accesses::kAdvanceRank == 0;

  struct SharedStorage {};

  struct Params {
    Element* matrix;
    long long stride;
    cutlass::MatrixCoord extent;
    // Where every strip starts, and how many tiles it has.
    int start;
    int steps;
    // By block, step, thread and element.
    Element* fragments;
    // Laid out as the matrix is.
    int* visits;
  };

#ifdef __CUDACC__
  CUTLASS_DEVICE void operator()(Params const& params, SharedStorage&) { walk(params, blockIdx.x, threadIdx.x); }
#endif

  CUTLASS_DEVICE static void walk(Params const& params, int block, int thread) {
    cutlass::MatrixCoord const corner(kGoesDown ? params.start : block * Tile::kRow,
                                      kGoesDown ? block * Tile::kColumn : params.start);
    Accesses accesses(Layout(params.stride), params.matrix, params.extent, thread, corner);
#ifdef __CUDACC__
    // Its loads are PTX, so plain C++ has only the iterator beneath it.
    cutlass::transform::threadblock::PredicatedTileIterator<Tile, Element, Layout, Accesses::kAdvanceRank, ThreadMap, kWidth>
        tiles(Layout(params.stride), params.matrix, params.extent, thread, corner);
#endif

    for (int step = 0; step < params.steps; ++step) {
      alignas(16) cutlass::Array<Element, kElements> fragment;
      fragment.clear();
#ifdef __CUDACC__
      tiles.load(fragment);
      ++tiles;
#endif
      CUTLASS_PRAGMA_UNROLL
      for (int first = 0; first < kElements; first += kWidth, ++accesses) {
        auto const* const source = reinterpret_cast<Element const*>(accesses.get());
        CUTLASS_PRAGMA_UNROLL
        for (int index = 0; index < kWidth; ++index) {
          if (!accesses.valid()) continue;
          int* const count = params.visits + (source - params.matrix) + index;
#ifdef __CUDACC__
          atomicAdd(count, 1);
#else
          ++*count;
          fragment[first + index] = source[index];
#endif
        }
      }
      accesses.add_tile_offset({kGoesDown, !kGoesDown});

      Element* const written = params.fragments + ((block * params.steps + step) * kThreads + thread) * kElements;
      CUTLASS_PRAGMA_UNROLL
      for (int index = 0; index < kElements; ++index) written[index] = fragment[index];
    }
  }
};

}  // namespace conformance
