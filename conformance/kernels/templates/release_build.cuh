// As in a release build. A call to assert makes ptxas serialise the wgmma instructions.
#define NDEBUG
#ifdef __CUDACC_RTC__
// NVRTC defined it before it saw this file.
#undef assert
#define assert(condition) void(0)
#endif
