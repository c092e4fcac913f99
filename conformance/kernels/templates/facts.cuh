// A fact is a constant that the harness reads back from a binary. A table of them has a tag, labelled values,
// and then an empty label.
#ifndef CONFORMANCE_FACTS
#define CONFORMANCE_FACTS

namespace conformance {

struct Fact {
  char label[24];
  long long value;
};

#ifdef __CUDACC_RTC__
constexpr bool kBuiltByNvrtc = true;
#else
constexpr bool kBuiltByNvrtc = false;
#endif

#ifdef __CUDA_ARCH__
constexpr int kCapability = __CUDA_ARCH__ / 10;
#else
constexpr int kCapability = 0;
#endif

// The size of a kernel's parameters together, and the greatest of their alignments.
template <typename Function>
struct ParametersOf {
  static constexpr long long kBytes = 0, kAlignment = 1;
};

template <typename First, typename... Others>
struct ParametersOf<void (*)(First, Others...)> {
  using Rest = ParametersOf<void (*)(Others...)>;
  static constexpr long long kBytes = sizeof(First) + Rest::kBytes;
  static constexpr long long kAlignment = alignof(First) > Rest::kAlignment ? alignof(First) : Rest::kAlignment;
};

}  // namespace conformance

#endif
