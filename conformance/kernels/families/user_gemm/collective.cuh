// Asks a user's cutlass::gemm::device::GemmUniversalAdapter what the harness must give it.
#include "cutlass/gemm/device/gemm_universal_adapter.h"

namespace conformance {

template <typename Device, typename = void>
constexpr bool kIsCollective = false;

template <typename Device>
constexpr bool kIsCollective<Device, cute::void_t<typename Device::CollectiveMainloop>> = true;

template <typename Arguments>
constexpr auto takes_scales(Arguments* given) -> decltype(void(given->ptr_SFA), true) { return true; }

template <typename Arguments>
constexpr auto takes_scales(Arguments* given) -> decltype(void(given->ptr_S), true) { return true; }

constexpr bool takes_scales(void*) { return false; }

}  // namespace conformance
