#include <cmath>
#include <string>

namespace conformance {

template <typename Element>
Element* tensor(char const* name) {
  return static_cast<Element*>(harness->buffer(name));
}

inline float const* device_scalar(std::string const& name) {
  return static_cast<float const*>(optional_buffer(("device_" + name).c_str()));
}

inline float host_scalar(char const* name) { return device_scalar(name) ? 0 : harness->real(name); }

// Every tensor of a fusion has a batch stride, and a matrix has a leading dimension too.
template <typename Stride>
Stride strides_of(std::string const& name) {
  Stride stride{};
  cute::for_each(cute::make_seq<2>{}, [&](auto mode) {
    if constexpr (!cute::is_static_v<cute::tuple_element_t<mode, Stride>>) {
      cute::get<mode>(stride) = harness->integer(("ld" + name).c_str());
    }
  });
  cute::get<2>(stride) = harness->integer(("stride_" + name).c_str());
  return stride;
}

}  // namespace conformance
