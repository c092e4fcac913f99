// The arguments of a user's epilogue. With a reference of the user's, all but alpha and beta keep their defaults.
namespace conformance {

CONFORMANCE_ASK(kHasSlope, decltype(T::leaky_alpha));
CONFORMANCE_ASK(kHasActivation, decltype(T::activation));

template <typename Scalars>
void request_slope(Scalars& scalars) {
  if constexpr (kHasActivation<Scalars>) {
    request_slope(scalars.activation);
  } else if constexpr (kHasSlope<Scalars>) {
    if (double const slope = harness->real("slope")) scalars.leaky_alpha = decltype(scalars.leaky_alpha)(slope);
  }
}

template <typename OutputOp>
auto requested_epilogue() {
  auto scalars = requested_scalars<OutputOp>();
  request_slope(scalars);
  return scalars;
}

}  // namespace conformance
