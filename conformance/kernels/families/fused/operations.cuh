// Visitors take their functions as templates with one parameter, and CUTLASS's maxima have two.
namespace conformance {

template <typename T>
struct Maximum : cutlass::maximum<T, true> {};

template <typename T>
struct AbsoluteMaximum : cutlass::maximum_absolute_value_reduction<T, true> {};

constexpr auto kNearest = cutlass::FloatRoundStyle::round_to_nearest;

using PerRow = cute::Stride<cute::_1, cute::_0, int64_t>;
using PerColumn = cute::Stride<cute::_0, cute::_1, int64_t>;
using PerBatch = cute::Stride<cute::_0, cute::_0, int>;

}  // namespace conformance
