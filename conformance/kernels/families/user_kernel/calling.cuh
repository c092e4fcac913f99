// Calls a user's launch function, and says what it takes if that is not what the description gives.
#include <exception>
#include <string>
#include <type_traits>

namespace conformance {

// In the order of `Kind` in signature.py.
enum ParameterKind { kPointer = 1, kInteger, kReal, kStream, kOtherParameter };

template <typename Parameter, typename T = std::decay_t<Parameter>>
constexpr ParameterKind kKindOf = std::is_same_v<T, cudaStream_t> ? kStream
                                  : std::is_pointer_v<T> ? kPointer
                                  : std::is_integral_v<T> || std::is_enum_v<T> ? kInteger
                                  : std::is_constructible_v<T, double> ? kReal : kOtherParameter;

// Each argument converts to any type of its own kind and to no other, so a wrong order does not compile.
struct Pointer {
  char const* name;
  template <typename T, typename = std::enable_if_t<!std::is_same_v<T*, cudaStream_t>>>
  operator T*() const { return static_cast<T*>(harness->buffer(name)); }
};

struct Integer {
  char const* name;
  template <typename T, typename = std::enable_if_t<kKindOf<T> == kInteger>>
  operator T() const { return T(harness->integer(name)); }
};

struct Real {
  char const* name;
  template <typename T, typename = std::enable_if_t<kKindOf<T> == kReal>>
  operator T() const { return T(harness->real(name)); }
};

template <typename... Parameters>
struct Signature {
  static constexpr int kCount = sizeof...(Parameters);
  static constexpr int kind(int place) {
    constexpr int kKinds[] = {kKindOf<Parameters>..., 0};
    return place < kCount ? kKinds[place] : 0;
  }
};

// Of a function that is overloaded, or a template.
struct UnknownSignature {
  static constexpr int kCount = -1;
  static constexpr int kind(int) { return 0; }
};

struct SignatureReader {
  template <typename Result, typename... Parameters>
  static Signature<Parameters...> read(Result (*)(Parameters...));
};

template <typename Result>
constexpr bool kIsResult = std::is_void_v<Result> || std::is_same_v<Result, cudaError_t> || std::is_same_v<Result, cutlass::Status>;

// Its text must outlive the plan that returns it.
static char complaint[300];

inline char const* complain(std::string const& text) {
  complaint[text.copy(complaint, sizeof complaint - 1)] = 0;
  return complaint;
}

inline char const* refusal_in(cutlass::Status status) {
  return status == cutlass::Status::kSuccess ? nullptr : cutlass::cutlassGetStatusString(status);
}

inline char const* refusal_in(cudaError_t error) { return error ? complain("cudaError_t " + std::to_string(error)) : nullptr; }

template <typename Function, typename... Arguments>
struct Call {
  // A last parameter for the stream need not be described.
  static constexpr bool kAddsStream =
      !std::is_invocable_v<Function, Arguments...> && std::is_invocable_v<Function, Arguments..., cudaStream_t>;
  static constexpr bool kCompiles = kAddsStream || std::is_invocable_v<Function, Arguments...>;

  static constexpr bool has_known_result() {
    if constexpr (kAddsStream) return Call<Function, Arguments..., cudaStream_t>::has_known_result();
    else if constexpr (kCompiles) return kIsResult<std::invoke_result_t<Function, Arguments...>>;
    else return false;
  }

  // Returns null, or why the function refused the problem.
  static char const* with(Arguments... arguments) try {
    if constexpr (!has_known_result()) return "it cannot be called";
    else if constexpr (kAddsStream) return Call<Function, Arguments..., cudaStream_t>::with(arguments..., nullptr);
    else if constexpr (std::is_void_v<std::invoke_result_t<Function, Arguments...>>) return Function()(arguments...), nullptr;
    else return refusal_in(Function()(arguments...));
  } catch (std::exception const& error) {
    return complain(std::string("it threw: ") + error.what());
  } catch (...) {
    return "it threw";
  }
};

}  // namespace conformance
