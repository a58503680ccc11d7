// What stands for the kernels that need sm_90, in a build that has no code for it.

#include "../engines.h"

namespace mlp {

PersistentPlan planSm90F32(const Job& /*job*/, const GpuInfo& /*gpu*/) { return {}; }
PersistentPlan planSm90Sweep(const Job& /*job*/, const GpuInfo& /*gpu*/) { return {}; }
PersistentPlan planSm90F16(const Job& /*job*/, const GpuInfo& /*gpu*/) { return {}; }

}  // namespace mlp
