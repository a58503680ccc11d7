// Tells the sides of L2 apart: see near_pages.h.

// The shortest of a few trips to the word's home. A load would not do, since a copy may answer it.
__device__ inline int cyclesToReach(uint32_t* word) {
  uint32_t shortest = 1 << 30;
  MLP_NO_UNROLL
  for (int trip = 0; trip < 3; ++trip) {
    const uint32_t start = cycleCount();
    awaitValue(atomicOr(word, 0U));
    shortest = lesser(shortest, cycleCount() - start);
  }
  return int(shortest);
}

// The emulator has no clock. Its blocks take sides by their numbers, so that both sides are tried.
__device__ inline int nearSide(const resident::SidedPages& pages, int index) {
  const int first = cyclesToReach(pages.page(0, index)), second = cyclesToReach(pages.page(1, index));
  return first != second ? int(second < first) : int(blockIdx.x % 5 % 2);
}

// One block, so that all the times are from one SM. A warp's first lane times a page at a time.
template <class Word>
__global__ void timePagesKernel(Word* first, Matrix<int> cycles) {
  if (threadIdx.x % 32 != 0) return;
  for (int page = threadIdx.x / 32; page < cycles.cols; page += blockDim.x / 32)
    cycles(0, page) = cyclesToReach(first + page * resident::kPageWords);
}

template <class Word>
void timePages(Word* first, Matrix<int> cycles) {
  LAUNCH(timePagesKernel, 1, 512, first, cycles);
}
