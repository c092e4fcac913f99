namespace conformance {

// A scalar and an array, behind one interface.
template <typename T>
struct Lanes {
  using Element = T;
  static constexpr int kCount = 1, kWidth = 0;
  CUTLASS_DEVICE static void set(T& all, int, Element value) { all = value; }
  CUTLASS_DEVICE static Element get(T const& all, int) { return all; }
};

template <typename T, int N, bool kIsRegisterSized>
struct Lanes<cutlass::Array<T, N, kIsRegisterSized>> {
  using Element = T;
  static constexpr int kCount = N, kWidth = N;
  CUTLASS_DEVICE static void set(cutlass::Array<T, N>& all, int lane, Element value) { all[lane] = value; }
  CUTLASS_DEVICE static Element get(cutlass::Array<T, N> const& all, int lane) { return all[lane]; }
};

// Which template a converter is, and its rounding style. The clamp has only the default.
template <typename Converter>
struct Kind {
  static constexpr int kVariant = 0, kRounding = int(Converter::round_style);
};

// Not every array converter has that member.
template <typename T, typename S, int N, cutlass::FloatRoundStyle kStyle>
struct Kind<cutlass::NumericArrayConverter<T, S, N, kStyle>> {
  static constexpr int kVariant = 0, kRounding = int(kStyle);
};

template <typename T, typename S>
struct Kind<cutlass::NumericConverterClamp<T, S>> {
  static constexpr int kVariant = 1, kRounding = int(cutlass::NumericConverter<T, S>::round_style);
};

template <typename T, typename S, int N, cutlass::FloatRoundStyle kStyle>
struct Kind<cutlass::FastNumericArrayConverter<T, S, N, kStyle>> {
  static constexpr int kVariant = 2, kRounding = int(kStyle);
};

template <int kBytes> struct Unsigned;
template <> struct Unsigned<1> { using Type = unsigned char; };
template <> struct Unsigned<2> { using Type = unsigned short; };
template <> struct Unsigned<4> { using Type = unsigned int; };
template <> struct Unsigned<8> { using Type = unsigned long long; };

// The bits of one value as they lie in a buffer.
template <typename T>
using Word = typename Unsigned<sizeof(T) == 8 ? 8 : 4>::Type;

template <typename To, typename From>
CUTLASS_DEVICE To with_bits_of(From const& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Each thread converts one scalar or array. A result loses only the bits that no one specifies: those in
// kUnused, and the sign and payload of a NaN, which is a magnitude above kLastNumber.
template <typename Converter, unsigned long long kUnused, unsigned long long kMagnitude, unsigned long long kLastNumber>
struct ConvertEach {
  using Sources = Lanes<typename Converter::source_type>;
  using Results = Lanes<typename Converter::result_type>;
  using Source = typename Sources::Element;
  using Result = typename Results::Element;
  static constexpr int kThreads = 128;

  struct SharedStorage {};

  struct Params {
    // By vector and lane.
    Word<Source> const* sources;
    Word<Result>* results;
    int vectors;
    // After its conversion, the first thread adds three quarters of the last place of 1 to this.
    float volatile* sum;
  };

#ifdef __CUDACC__
  CUTLASS_DEVICE void operator()(Params const& params, SharedStorage&) {
    convert(params, blockIdx.x * kThreads + threadIdx.x);
  }
#endif

  CUTLASS_DEVICE static void convert(Params const& params, int vector) {
    if (vector >= params.vectors) return;
    int const first = vector * Sources::kCount;
    // Converters read their arrays as wider words.
    alignas(16) typename Converter::source_type sources{};
    CUTLASS_PRAGMA_UNROLL
    for (int lane = 0; lane < Sources::kCount; ++lane) {
      auto const bits = typename Unsigned<sizeof(Source)>::Type(params.sources[first + lane]);
      Sources::set(sources, lane, with_bits_of<Source>(bits));
    }

    alignas(16) typename Converter::result_type const results = Converter()(sources);

    CUTLASS_PRAGMA_UNROLL
    for (int lane = 0; lane < Results::kCount; ++lane) {
      using Bits = Word<Result>;
      Bits const bits = with_bits_of<typename Unsigned<sizeof(Result)>::Type>(Results::get(results, lane));
      params.results[first + lane] = (bits & Bits(kMagnitude)) > Bits(kLastNumber) ? Bits(kMagnitude) : bits & ~Bits(kUnused);
    }
    if (vector == 0) *params.sum = *params.sum + 0x1.8p-24f;
  }
};

}  // namespace conformance
