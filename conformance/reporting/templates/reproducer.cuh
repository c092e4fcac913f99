// Carries out one problem with the CUDA runtime, and checks the result.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>
#include <dlfcn.h>
#include <unistd.h>
#include "cutlass/numeric_types.h"
#include "cutlass/subbyte_reference.h"
#undef cudaDeviceGetAttribute

namespace reproducer {

using Bytes = std::vector<unsigned char>;
using std::int64_t;
constexpr int kFault = 1, kCannotRun = 2;
constexpr int64_t kGuardBytes = 256;

[[noreturn]] void stop(int code, std::string const& cause) {
  std::printf("%s: %s\n", code == kFault ? "FAULT" : "cannot run", cause.c_str());
  std::exit(code);
}

void check(cudaError_t status, int code = kCannotRun) {
  if (status) stop(code, cudaGetErrorString(status));
}

// Looked up at run time, so that the build needs no driver.
#define DRIVER(code, function, ...) \
  if (CUresult status = ((decltype(&function))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #function))(__VA_ARGS__)) \
    stop(code, #function " returned " + std::to_string(status))

// Lines of payload between guards, in windows that may lie gigabytes apart. No memory is mapped behind the last.
struct Buffer {
  std::string name;
  bool writable;
  int64_t alignment, skew, windows, window_bytes, window_stride, line_bytes;
  std::vector<int64_t> line_offsets;
  std::string hex;
  // If there are any, the payload is pointers to these places in other buffers.
  std::vector<std::pair<std::string, int64_t>> addresses;
  unsigned char* pointer = nullptr;

  unsigned char* window(int64_t index) const { return pointer - kGuardBytes + index * window_stride; }

  template <typename Visit>
  void for_payload(Visit visit) const {
    int64_t count = 0;
    for (int64_t index = 0; index < windows; ++index)
      for (int64_t offset : line_offsets)
        for (int64_t byte = 0; byte < line_bytes; ++byte) visit(count++, index * window_bytes + kGuardBytes + offset + byte);
  }

  Bytes content() const {
    Bytes bytes(windows * window_bytes, 0xFF);
    for (size_t at = 0; writable && at < bytes.size(); ++at) bytes[at] = 0x41 + at % 61;
    for_payload([&](int64_t count, int64_t at) { bytes[at] = std::stoi(hex.substr(2 * count, 2), nullptr, 16); });
    return bytes;
  }

  void allocate() {
    CUmemAllocationProp kind{};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAccessDesc const access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t page;
    DRIVER(kCannotRun, cuMemGetAllocationGranularity, &page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    int64_t const span = (windows - 1) * window_stride + window_bytes, room = (span / page + 2) * page;
    CUdeviceptr start;
    DRIVER(kCannotRun, cuMemAddressReserve, &start, room + page, 0, 0, 0);
    pointer = reinterpret_cast<unsigned char*>((start + room - span + kGuardBytes - skew) / alignment * alignment + skew);
    std::set<CUdeviceptr> pages;
    for (int64_t index = 0; index < windows; ++index) {
      auto const first = CUdeviceptr(window(index));
      for (CUdeviceptr at = first / page * page; at < first + window_bytes; at += page) pages.insert(at);
    }
    for (CUdeviceptr at : pages) {
      CUmemGenericAllocationHandle memory;
      DRIVER(kCannotRun, cuMemCreate, &memory, page, &kind, 0);
      DRIVER(kCannotRun, cuMemMap, at, page, 0, memory, 0);
      DRIVER(kCannotRun, cuMemSetAccess, at, page, &access, 1);
    }
  }

  void write() const {
    Bytes const bytes = content();
    for (int64_t index = 0; index < windows; ++index)
      check(cudaMemcpy(window(index), &bytes[index * window_bytes], window_bytes, cudaMemcpyHostToDevice));
  }

  // The payload. Nothing else may have changed, and in an input not that either.
  Bytes read() const {
    Bytes before = content(), after(before.size()), payload;
    for (int64_t index = 0; index < windows; ++index)
      check(cudaMemcpy(&after[index * window_bytes], window(index), window_bytes, cudaMemcpyDeviceToHost));
    for_payload([&](int64_t, int64_t at) {
      payload.push_back(after[at]);
      if (writable) before[at] = after[at];
    });
    if (before != after) stop(kFault, (writable ? "the kernel wrote outside " : "the kernel wrote to or near ") + name);
    return payload;
  }
};

template <typename Element>
double element(Bytes& payload, size_t index) {
  Element const value = cutlass::ReferenceFactory<Element>::get(reinterpret_cast<Element*>(payload.data()), index);
  if constexpr (std::is_arithmetic_v<Element>) return value;
  else return float(value);
}

// In the order of memory. With no `highest`, each element must equal `lowest`.
struct Expected {
  std::string name, buffer;
  // Where its bytes start in that buffer's payload.
  int64_t start;
  double (*element)(Bytes&, size_t);
  std::vector<double> lowest, highest, ideal;
  double largest_error;

  void compare(Bytes payload) const {
    payload.erase(payload.begin(), payload.begin() + start);
    int64_t wrong = 0;
    double squares = 0;
    for (size_t index = 0; index < lowest.size(); ++index) {
      double const got = element(payload, index), low = lowest[index], high = highest.empty() ? low : highest[index];
      if (!(low <= got && got <= high) && !(std::isnan(got) && std::isnan(low)) && wrong++ < 8)
        std::printf("%s[%zu] is %.17g, and must be from %.17g to %.17g\n", name.c_str(), index, got, low, high);
      if (!ideal.empty()) squares += std::pow(got - ideal[index], 2);
    }
    if (wrong) stop(kFault, std::to_string(wrong) + " of " + std::to_string(lowest.size()) + " elements of " + name + " differ");
    if (std::sqrt(squares) > largest_error) stop(kFault, "the whole error of " + name + " is more than rounding explains");
  }
};

struct Problem {
  std::map<std::string, double> arguments;
  std::map<std::string, std::string> buffer_of;
  std::list<Buffer> buffers;
  std::vector<Expected> outputs;
  int launches;
  bool refills, may_be_refused;
  unsigned seconds;
};

Problem problem;
std::vector<Buffer> workspaces;
// The host code runs once for each launch, and gets the same workspaces each time.
size_t workspaces_given;
bool is_first_launch = true;

Buffer& buffer(std::string const& name) {
  auto is_named = [&](Buffer const& each) { return each.name == problem.buffer_of.at(name); };
  return *std::find_if(problem.buffers.begin(), problem.buffers.end(), is_named);
}

cudaError_t needed(cudaError_t status) {
  check(status);
  return status;
}

cudaError_t attribute(int* value, cudaDeviceAttr which, int device) {
  cudaError_t const status = cudaDeviceGetAttribute(value, which, device);
  if (which == cudaDevAttrMultiProcessorCount) *value = std::min<double>(*value, problem.arguments["multiprocessors"]);
  return status;
}

void* allocate(char const* name, int64_t bytes) {
  if (!bytes) return nullptr;
  if (is_first_launch) {
    workspaces.push_back({name, true, kGuardBytes, 0, 1, bytes + 2 * kGuardBytes, 0, bytes, {0}, std::string(2 * bytes, 'f')});
    workspaces.back().allocate();
    workspaces.back().write();
  }
  return workspaces.at(workspaces_given++).pointer;
}

CUresult fill_words(CUdeviceptr address, unsigned value, int value_bytes, size_t count) {
  auto has_it = [&](Buffer const& each) { return address - CUdeviceptr(each.pointer) < CUdeviceptr(each.line_bytes); };
  bool const is_kept = !is_first_launch && !problem.refills && std::any_of(workspaces.begin(), workspaces.end(), has_it);
  Bytes content(count * value_bytes);
  for (size_t at = 0; at < content.size(); ++at) content[at] = value >> 8 * (at % value_bytes);
  if (count && !is_kept) check(cudaMemcpy((void*)address, content.data(), content.size(), cudaMemcpyHostToDevice), kFault);
  return CUDA_SUCCESS;
}

cudaError_t fill(void* address, int byte, size_t bytes, cudaStream_t) {
  return cudaError_t(fill_words(CUdeviceptr(address), byte, 1, bytes));
}

template <typename... Arguments>
CUresult encode(char const* function, CUtensorMap* descriptor, Arguments... arguments) {
  auto* const call = (CUresult (*)(CUtensorMap*, Arguments...))dlsym(dlopen("libcuda.so.1", RTLD_NOW), function);
  if (CUresult status = call(descriptor, arguments...)) stop(kFault, function + (" returned " + std::to_string(status)));
  // Blackwell's drivers set a bit that makes the copy fault where little is mapped behind a tensor.
  int major;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major >= 10 && major <= 12) reinterpret_cast<std::uint64_t*>(descriptor)[1] &= ~(1ull << 21);
  return CUDA_SUCCESS;
}

void resolve_addresses(Buffer& holder) {
  if (!holder.addresses.empty()) holder.hex.clear();
  for (auto const& [name, offset] : holder.addresses) {
    auto const value = std::uint64_t(buffer(name).pointer + offset);
    for (int digit = 0; digit < 16; ++digit) holder.hex += "0123456789abcdef"[value >> 4 * (digit ^ 1) & 15];
  }
}

conformance::Harness answers() {
  conformance::Harness harness{};
  harness.integer = [](char const* name) { return int64_t(problem.arguments.at(name)); };
  harness.real = [](char const* name) { return problem.arguments.at(name); };
  harness.buffer = [](char const* name) -> void* { return buffer(name).pointer; };
  harness.has_buffer = [](char const* name) { return int(problem.buffer_of.count(name)); };
  harness.allocate = allocate;
  // It fails if this GPU cannot load the kernel.
  harness.entry = [](char const*, void const* function, int, int const*) {
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, function));
  };
  return harness;
}

int run() {
  int multiprocessors;
  check(cudaSetDevice(0));
  check(attribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  problem.arguments["multiprocessors"] = multiprocessors;
  for (Buffer& each : problem.buffers) each.allocate();
  for (Buffer& each : problem.buffers) resolve_addresses(each);
  conformance::Harness const harness = answers();

  // A kernel that hangs ends by SIGALRM.
  alarm(problem.seconds);
  std::map<std::string, Bytes> first;
  for (int round = 0; round < problem.launches; ++round) {
    is_first_launch = round == 0;
    workspaces_given = 0;
    for (Buffer const& each : problem.buffers) each.write();
    char const* const refusal = under_test::plan(&harness);
    check(cudaGetLastError(), kFault);
    check(cudaDeviceSynchronize(), kFault);
    if (refusal == conformance::kLateFailure) stop(kFault, refusal);
    if (refusal && problem.may_be_refused) return std::printf("the host code rightly refused: %s\n", refusal), 0;
    if (refusal) stop(kFault, std::string("the host code refused: ") + refusal);
    for (Buffer const& each : problem.buffers) each.read();
    for (Buffer const& each : workspaces) each.read();
    for (Expected const& output : problem.outputs) {
      Bytes const payload = buffer(output.buffer).read();
      output.compare(payload);
      if (first.emplace(output.name, payload).first->second != payload) stop(kFault, "a second launch changed " + output.name);
    }
  }
  std::puts("the result is right");
  return 0;
}

}  // namespace reproducer
