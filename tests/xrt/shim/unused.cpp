// The rest of what XRT 2.13's glue refers to, by symbol. Left undefined, these would bring in AMD's own
// emulator.

#include <cstdio>
#include <cstdlib>

#define UNUSED(symbol)                                             \
  extern "C" void symbol() {                                       \
    std::fputs("the simulated board lacks " #symbol "\n", stderr); \
    std::abort();                                                  \
  }

UNUSED(_Z11xclGMIOWaitPvPKc)
UNUSED(_Z11xclGraphEndPvm)
UNUSED(_Z11xclGraphRunPvi)
UNUSED(_Z12xclCmaEnablePvbm)
UNUSED(_Z12xclGraphOpenPvPKhPKcN3xrt5graph11access_modeE)
UNUSED(_Z12xclGraphWaitPvm)
UNUSED(_Z12xclSyncBOAIEPvRN3xrt2boEPKc18xclBOSyncDirectionmm)
UNUSED(_Z13xclGraphClosePv)
UNUSED(_Z13xclGraphResetPv)
UNUSED(_Z14xclGraphResumePv)
UNUSED(_Z14xclSyncBOAIENBPvRN3xrt2boEPKc18xclBOSyncDirectionmm)
UNUSED(_Z15xclGraphReadRTPPvPKcPcm)
UNUSED(_Z15xclGraphSuspendPv)
UNUSED(_Z16xclGraphWaitDonePvi)
UNUSED(_Z16xclReadProfilingPvi)
UNUSED(_Z16xclResetAIEArrayPv)
UNUSED(_Z16xclStopProfilingPvi)
UNUSED(_Z17xclAIEOpenContextPvN3xrt3aie11access_modeE)
UNUSED(_Z17xclGraphTimeStampPv)
UNUSED(_Z17xclGraphUpdateRTPPvPKcS1_m)
UNUSED(_Z17xclLoadXclBinMetaPvPK4axlf)
UNUSED(_Z17xclStartProfilingPviPKcS1_j)
UNUSED(_Z20xclCloseExportHandlei)
UNUSED(_Z22xclInternalResetDevicePv12xclResetKind)
UNUSED(_Z22xclUpdateSchedulerStatPv)
UNUSED(xclCopyBO)
UNUSED(xclExecBuf)
UNUSED(xclExecWait)
UNUSED(xclExportBO)
UNUSED(xclImportBO)
UNUSED(xclP2pEnable)
UNUSED(xclReClock2)
UNUSED(xclRead)
UNUSED(xclUnmgdPread)
UNUSED(xclUnmgdPwrite)
UNUSED(xclWrite)

// CpuemShim::handleCheck and CpuemShim::deviceQuery: the glue then answers no query about the board.
extern "C" void* _ZN12xclcpuemhal29CpuemShim11handleCheckEPv() { return nullptr; }
extern "C" int _ZN12xclcpuemhal29CpuemShim11deviceQueryEN8xrt_core5query8key_typeE() { return 0; }
