"""The schedules of CUTLASS's 3.x API, spelled as in `cutlass_library`."""

from enum import StrEnum

# The words of a schedule's name that can be read back from a built kernel.
_TRAITS = ("cpasync", "unspecialized", "pingpong", "cooperative", "fastaccum", "2sm")


class Schedule(StrEnum):
    """How a 3.x mainloop loads its tiles and divides work among warps. `auto` leaves it to the builder."""

    AUTO = "auto"
    TMA = "unspecialized"
    WARP_SPECIALIZED = "warpspecialized"
    PINGPONG = "warpspecialized_pingpong"
    COOPERATIVE = "warpspecialized_cooperative"
    WARP_SPECIALIZED_FAST = "warpspecialized_fp8_fastaccum"
    PINGPONG_FAST = "warpspecialized_pingpong_fp8_fastaccum"
    COOPERATIVE_FAST = "warpspecialized_cooperative_fp8_fastaccum"
    CP_ASYNC = "cpasync_warpspecialized"
    CP_ASYNC_PINGPONG = "cpasync_warpspecialized_pingpong"
    CP_ASYNC_COOPERATIVE = "cpasync_warpspecialized_cooperative"
    ONE_SM = "1sm"
    TWO_SM = "2sm"
    # `q` takes any of FP8, FP6 and FP4. `o` takes FP4 alone, with scales for 16 or 32 elements.
    MIXED_ONE_SM = "q_1sm"
    MIXED_TWO_SM = "q_2sm"
    NVFP4_ONE_SM = "o_vs16_1sm"
    NVFP4_TWO_SM = "o_vs16_2sm"
    MXFP4_ONE_SM = "o_vs32_1sm"
    MXFP4_TWO_SM = "o_vs32_2sm"
    MIXED_COOPERATIVE = "cooperative_q"
    MIXED_PINGPONG = "pingpong_q"
    NVFP4_COOPERATIVE = "cooperative_o_vs16"
    NVFP4_PINGPONG = "pingpong_o_vs16"
    MXFP4_COOPERATIVE = "cooperative_o_vs32"
    MXFP4_PINGPONG = "pingpong_o_vs32"

    def has(self, word: str) -> bool:
        return word in self.split("_")

    @property
    def traits(self) -> dict[str, int]:
        return {word: self.has(word) for word in _TRAITS}


class EpilogueSchedule(StrEnum):
    """How a 3.x epilogue writes D: by TMA, or straight from registers."""

    AUTO = "auto"
    NO_SMEM = "nosmem"
    TMA = "tma"


Tags = dict[int, dict[Schedule, str]]
"""For each architecture, a family's schedules and their types in `cutlass::gemm`."""

_AUTO = {Schedule.AUTO: "collective::KernelScheduleAuto"}

DENSE_TAGS: Tags = {
    90: {
        **_AUTO,
        Schedule.TMA: "KernelTma",
        Schedule.WARP_SPECIALIZED: "KernelTmaWarpSpecialized",
        Schedule.PINGPONG: "KernelTmaWarpSpecializedPingpong",
        Schedule.COOPERATIVE: "KernelTmaWarpSpecializedCooperative",
        Schedule.WARP_SPECIALIZED_FAST: "KernelTmaWarpSpecializedFP8FastAccum",
        Schedule.PINGPONG_FAST: "KernelTmaWarpSpecializedPingpongFP8FastAccum",
        Schedule.COOPERATIVE_FAST: "KernelTmaWarpSpecializedCooperativeFP8FastAccum",
        Schedule.CP_ASYNC: "KernelCpAsyncWarpSpecialized",
        Schedule.CP_ASYNC_PINGPONG: "KernelCpAsyncWarpSpecializedPingpong",
        Schedule.CP_ASYNC_COOPERATIVE: "KernelCpAsyncWarpSpecializedCooperative",
    },
    100: {
        **_AUTO,
        Schedule.ONE_SM: "KernelTmaWarpSpecialized1SmSm100",
        Schedule.TWO_SM: "KernelTmaWarpSpecialized2SmSm100",
    },
    120: {
        **_AUTO,
        Schedule.PINGPONG: "KernelTmaWarpSpecializedPingpong",
        Schedule.COOPERATIVE: "KernelTmaWarpSpecializedCooperative",
    },
}

MIXED_INPUT_TAGS: Tags = {
    90: {
        each: DENSE_TAGS[90][each]
        for each in (Schedule.WARP_SPECIALIZED, Schedule.PINGPONG, Schedule.COOPERATIVE)
    }
}

BLOCKWISE_TAGS: Tags = {
    # From 4.2 on these are aliases of the tags that end in FP8Blockwise, which earlier versions lack.
    90: {
        Schedule.COOPERATIVE: "KernelTmaWarpSpecializedCooperativeFP8BlockScaledAccum",
        Schedule.PINGPONG: "KernelTmaWarpSpecializedPingpongFP8BlockScaledAccum",
    },
    100: {
        Schedule.ONE_SM: "KernelTmaWarpSpecializedBlockwise1SmSm100",
        Schedule.TWO_SM: "KernelTmaWarpSpecializedBlockwise2SmSm100",
    },
    120: {
        Schedule.COOPERATIVE: "KernelTmaWarpSpecializedBlockwiseCooperativeSm120",
        Schedule.PINGPONG: "KernelTmaWarpSpecializedBlockwisePingpongSm120",
    },
}

BLOCK_SCALED_TAGS: Tags = {
    100: {
        **_AUTO,
        Schedule.MIXED_ONE_SM: "KernelTmaWarpSpecialized1SmMxf8f6f4Sm100",
        Schedule.MIXED_TWO_SM: "KernelTmaWarpSpecialized2SmMxf8f6f4Sm100",
        Schedule.NVFP4_ONE_SM: "KernelTmaWarpSpecialized1SmNvf4Sm100",
        Schedule.NVFP4_TWO_SM: "KernelTmaWarpSpecialized2SmNvf4Sm100",
        Schedule.MXFP4_ONE_SM: "KernelTmaWarpSpecialized1SmMxf4Sm100",
        Schedule.MXFP4_TWO_SM: "KernelTmaWarpSpecialized2SmMxf4Sm100",
    },
    120: {
        **_AUTO,
        Schedule.MIXED_COOPERATIVE: "KernelTmaWarpSpecializedMxf8f6f4Sm120",
        Schedule.MIXED_PINGPONG: "KernelTmaWarpSpecializedPingpongMxf8f6f4Sm120",
        Schedule.NVFP4_COOPERATIVE: "KernelTmaWarpSpecializedNvf4Sm120",
        Schedule.NVFP4_PINGPONG: "KernelTmaWarpSpecializedPingpongNvf4Sm120",
        Schedule.MXFP4_COOPERATIVE: "KernelTmaWarpSpecializedMxf4Sm120",
        Schedule.MXFP4_PINGPONG: "KernelTmaWarpSpecializedPingpongMxf4Sm120",
    },
}
