// Asks a built 3.x kernel what it is.
namespace conformance {

template <typename Kernel, typename... Tags>
constexpr bool kScheduledAs = (cute::is_base_of_v<Tags, typename Kernel::DispatchPolicy::Schedule> || ...);

template <typename Arguments, typename = void>
constexpr bool kDividesK = false;

template <typename Arguments>
constexpr bool kDividesK<Arguments, cute::void_t<decltype(Arguments::decomposition_mode)>> = true;

}  // namespace conformance
