namespace conformance {

// CUTLASS 3.9 wants the mainloop's own interval repeated in its arguments. Later releases have no such field.
template <typename Mainloop, typename Arguments>
auto repeat_promotion_interval(Arguments& given, int) -> decltype(void(given.mma_promotion_interval)) {
  given.mma_promotion_interval = Mainloop::ScalePromotionInterval;
}

template <typename Mainloop, typename Arguments>
void repeat_promotion_interval(Arguments&, long) {}

}  // namespace conformance
