#include "61_hopper_gemm_with_topk_and_softmax/61_hopper_gemm_with_topk_and_softmax.cu"

cutlass::Status top_k(ElementA const* a, ElementB const* b, float alpha, ElementD* d, int m, int n, int k) {
  return Gemm()({cutlass::gemm::GemmUniversalMode::kGemm, {m, n, k, 1}, {a, {k, {}, 0}, b, {k, {}, 0}},
                 {{alpha}, nullptr, {}, d, {n, {}, 0}}});
}
