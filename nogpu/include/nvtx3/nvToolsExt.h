// The newer name of NVTX's header.
#pragma once

#include "../nvToolsExt.h"
