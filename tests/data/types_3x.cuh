// Types of the 3.x API as serving libraries write them, for tests/test_user_types.py.
#pragma once

#include "cute/tensor.hpp"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#if CONVOLUTION
#include "cutlass/conv/collective/collective_builder.hpp"
#include "cutlass/conv/convnd_problem_shape.hpp"
#include "cutlass/conv/kernel/conv_universal.hpp"
#else
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/kernel/gemm_universal.hpp"
#endif

using namespace cute;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm90;
using cutlass::epilogue::collective::EpilogueTileAuto;
using One = Shape<_1, _1, _1>;

#if CONVOLUTION
using Block = Shape<_64, _64, Shape<_64>>;
using Image = cutlass::layout::TensorNHWC;
constexpr auto kForward = cutlass::conv::Operator::kFprop;
using Conv = cutlass::conv::kernel::ConvUniversal<
    cutlass::conv::ConvProblemShape<kForward, 2>,
    cutlass::conv::collective::CollectiveBuilder<Sm90, OpClassTensorOp, kForward, half_t, Image, 8, half_t, Image, 8, float, Block, One,
                                                 cutlass::conv::collective::StageCount<3>,
                                                 cutlass::conv::collective::KernelScheduleAuto>::CollectiveOp,
    cutlass::epilogue::collective::CollectiveBuilder<Sm90, OpClassTensorOp, Block, One, EpilogueTileAuto, float, float, half_t, Image, 8,
                                                     half_t, Image, 8, cutlass::epilogue::TmaWarpSpecialized>::CollectiveOp>;
#else
namespace fusion = cutlass::epilogue::fusion;
using Block = Shape<_64, _64, _128>;
using Unbatched = Stride<int64_t, _1, _0>;

template <typename Kernel>
struct OnlyOnHopper : Kernel {
  template <typename... Arguments>
  CUTLASS_DEVICE void operator()(Arguments&&... arguments) {
#if __CUDA_ARCH__ == 900
    Kernel::operator()(static_cast<Arguments&&>(arguments)...);
#endif
  }
};

template <typename Fusion>
using Quantised = OnlyOnHopper<cutlass::gemm::kernel::GemmUniversal<
    Shape<int, int, int, int>,
    cutlass::gemm::collective::CollectiveBuilder<
        Sm90, OpClassTensorOp, int8_t, cutlass::layout::RowMajor, 16, int8_t, cutlass::layout::ColumnMajor, 16, int32_t, Block, One,
        cutlass::gemm::collective::StageCount<3>, cutlass::gemm::KernelTmaWarpSpecializedPingpong>::CollectiveOp,
    typename cutlass::epilogue::collective::CollectiveBuilder<
        Sm90, OpClassTensorOp, Block, One, EpilogueTileAuto, int32_t, float, void, Unbatched, 8, bfloat16_t, Unbatched, 8,
        cutlass::epilogue::TmaWarpSpecialized, Fusion>::CollectiveOp,
    cutlass::gemm::PersistentScheduler>>;

using Leaky = fusion::LinCombEltAct<cutlass::epilogue::thread::LeakyReLU, bfloat16_t, float, void>;
using ByRow = fusion::Sm90EVT<fusion::Sm90Compute<cutlass::multiplies, bfloat16_t, float, cutlass::FloatRoundStyle::round_to_nearest>,
                              fusion::Sm90ColBroadcast<0, Block, float>, fusion::Sm90AccFetch>;
#endif
