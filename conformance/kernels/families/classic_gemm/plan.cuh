// The arguments of device::Gemm and its relatives.
#include "cutlass/gemm/device/gemm.h"
#include "cutlass/gemm/device/gemm_array.h"
#include "cutlass/gemm/device/gemm_batched.h"
#include "cutlass/gemm/device/gemm_splitk_parallel.h"

namespace conformance {

inline cutlass::gemm::GemmCoord requested_size() {
  return {int(harness->integer("m")), int(harness->integer("n")), int(harness->integer("k"))};
}

template <typename Reference>
void request_matrix(Reference& matrix, char const* name, char const* leading) {
  matrix.reset(static_cast<typename Reference::Element*>(optional_buffer(name)),
               typename Reference::Layout(harness->integer(leading)));
}

template <typename Arguments>
struct Matrices {
  decltype(Arguments::ref_A) a;
  decltype(Arguments::ref_B) b;
  decltype(Arguments::ref_C) c;
  decltype(Arguments::ref_D) d;

  Matrices() {
    request_matrix(a, "A", "lda");
    request_matrix(b, "B", "ldb");
    request_matrix(c, "C", "ldc");
    request_matrix(d, "D", "ldd");
  }
};

// device::Gemm and GemmSplitKParallel.
template <typename Device>
char const* plan_slices(typename Device::EpilogueOutputOp::Params const& scalars) {
  Matrices<typename Device::Arguments> const given;
  return plan_device<Device>({requested_size(), given.a, given.b, given.c, given.d, scalars, int(harness->integer("slices"))});
}

template <typename Device>
char const* plan_batched(typename Device::EpilogueOutputOp::Params const& scalars) {
  Matrices<typename Device::Arguments> const given;
  auto integer = harness->integer;
  return plan_device<Device>({requested_size(), given.a, integer("stride_a"), given.b, integer("stride_b"),
                              given.c, integer("stride_c"), given.d, integer("stride_d"), scalars, int(integer("batch"))});
}

template <typename Device>
char const* plan_array(typename Device::EpilogueOutputOp::Params const& scalars) {
  using Arguments = typename Device::Arguments;
  auto integer = harness->integer;
  auto buffer = harness->buffer;
  return plan_device<Device>({
      requested_size(),
      static_cast<decltype(Arguments::ptr_A)>(buffer("pointers_to_A")), typename Device::LayoutA(integer("lda")),
      static_cast<decltype(Arguments::ptr_B)>(buffer("pointers_to_B")), typename Device::LayoutB(integer("ldb")),
      static_cast<decltype(Arguments::ptr_C)>(buffer("pointers_to_C")), typename Device::LayoutC(integer("ldc")),
      static_cast<decltype(Arguments::ptr_D)>(buffer("pointers_to_D")), typename Device::LayoutC(integer("ldd")),
      scalars, int(integer("batch"))});
}

}  // namespace conformance
