// Another name for CUDA's header of asynchronous copies.
#pragma once

#include "cuda_pipeline.h"
