// Plans a span on the device, so that the shuffle never crosses the bus, and sums its losses there.

// One block plans one step of one model.
template <class T>
__global__ void planSpanKernel(RecipeTable table, int64_t first, Span<T> span) {
  const int step = blockIdx.x;
  const int model = blockIdx.y;
  const Recipe recipe = table.recipes[model];
  const StepPlace place = placeOf(recipe, table.datasetRows, first + step);
  const int* fixedOrder =
      recipe.shuffle == Shuffle::kOnce ? table.fixedOrders + size_t(model) * table.datasetRows : nullptr;
  for (int i = threadIdx.x; i < span.batch; i += blockDim.x) {
    span.rows(model, step)[i] =
        i < place.rows ? datasetRow(recipe, table.datasetRows, fixedOrder, place, i) : 0;
  }
  if (threadIdx.x == 0) span.step(model, step) = stepOf<T>(recipe, table.datasetRows, first + step);
}

template <class T>
void planSpan(RecipeTable table, int64_t first, int count, Span<T> span) {
  LAUNCH(planSpanKernel, dim3(count, table.models), span.batch > 1024 ? 512 : 64, table, first, span);
}

// means(model, first + step) = the step's mean loss. One warp owns one step.
template <class T>
__global__ void meanLossesKernel(Span<T> span, Matrix<double> means, int first) {
  const int step = blockIdx.x;
  const int model = blockIdx.y;
  const double mean =
      meanLoss(WarpTeam{int(threadIdx.x)}, span.rowLosses(model, step), span.step(model, step).rows);
  if (threadIdx.x == 0) means(model, first + step) = mean;
}

template <class T>
void meanLosses(Span<T> span, int count, Matrix<double> means, int first) {
  LAUNCH(meanLossesKernel, dim3(count, means.rows), 32, span, means, first);
}
