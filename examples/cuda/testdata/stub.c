// Like the stub that the CUDA toolkit ships for linking: every function, the
// error look-ups included, returns 34 and touches no argument.
#include "types.h"

#define STUB(name) CUresult name() { return CUDA_ERROR_STUB_LIBRARY; }

STUB(cuInit)
STUB(cuDeviceGet)
STUB(cuDeviceTotalMem_v2)
STUB(cuCtxCreate_v2)
STUB(cuCtxDestroy_v2)
STUB(cuMemAlloc_v2)
STUB(cuMemFree_v2)
STUB(cuMemsetD8_v2)
STUB(cuMemcpyHtoD_v2)
STUB(cuMemcpyDtoH_v2)
STUB(cuGetErrorName)
STUB(cuGetErrorString)
