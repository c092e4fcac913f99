// All that a family's host code can ask of the harness. This is the only statement of that interface:
// execution/shim.py reads the struct below, and calls the Recorder's method of each member's name.
#include <cstdint>

namespace conformance {

struct Harness {
  // A family's plan gets its problem through these. A reproducer answers them too.
  std::int64_t (*integer)(char const* name);
  double (*real)(char const* name);
  void* (*buffer)(char const* name);
  int (*has_buffer)(char const* name);
  void* (*allocate)(char const* name, std::int64_t bytes);
  // Says which of the binary's kernels a function stands for.
  void (*entry)(char const* label, void const* function, int parameters, int const* parameter_bytes);

  // The stand-ins for the CUDA runtime use the rest. A reproducer has the real runtime.
  // Gives the mangled name of a kernel that nvcc built together with the host code.
  void (*registered)(char const* label, void const* function);
  int (*ordinal)();
  int (*attribute)(int number);
  int (*driver_version)();
  int (*occupancy)(void const* function, int threads, std::int64_t shared_bytes);
  void (*allow_shared_bytes)(void const* function, int shared_bytes);
  void (*fill)(void* address, std::uint32_t value, int value_bytes, std::int64_t count);
  void (*copy)(void* destination, void const* source, std::int64_t bytes, int direction);
  // `modes` holds the data type, the interleaving, the swizzle, the L2 promotion and the fill.
  void (*tiled_map)(void* descriptor, void* address, int rank, std::uint64_t const* extents,
                    std::uint64_t const* strides, std::uint32_t const* steps, int const* modes,
                    std::uint32_t const* box);
  void (*im2col_map)(void* descriptor, void* address, int rank, std::uint64_t const* extents,
                     std::uint64_t const* strides, std::uint32_t const* steps, int const* modes,
                     int const* lower_corner, int const* upper_corner, int channels, int pixels);
  void (*launch)(void const* function, void** parameters, std::uint32_t const* grid, std::uint32_t const* block,
                 std::uint32_t const* cluster, std::int64_t shared_bytes);
  // The host code asked for something that cannot be recorded.
  void (*lacks)(char const* what);
};

// A plan returns this in place of a refusal if it came too late to be one.
constexpr char const* kLateFailure = "the launch failed after the problem was accepted";

// Several threads may plan at once.
static thread_local Harness const* harness;

}  // namespace conformance
