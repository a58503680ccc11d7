// Fills the table of kernels.h with the functions of the namespace that this is included in. There is no
// include guard: kernels.cu includes it once for each device.

namespace mlp_binding {

// An argument, in the file's own types.
template <class T>
T theirs(T value) {
  return value;
}
template <class T>
Matrix<T> theirs(mlp::Matrix<T> matrix) {
  return {matrix.data, matrix.rows, matrix.cols};
}
inline Layout theirs(mlp::course::Layout layout) { return Layout(int(layout)); }
inline Epilogue<float> theirs(mlp::course::Epilogue then) { return {then.bias, then.relu}; }

// Points `entry` at a generic lambda. A function with the wrong parameters fails only the cases that call it.
template <class Call, class... Arguments>
void bindTo(void (*&entry)(Arguments...), [[maybe_unused]] Call call) {
  if constexpr (std::is_invocable_v<Call, Arguments...>) {
    static const Call kept = call;
    entry = [](Arguments... all) { kept(all...); };
  } else {
    entry = [](Arguments...) {
      throw mlp::Error(mlp::Fault::kFailed,
                       "no function of that name takes the float arguments of docs/kernels.md");
    };
  }
}

inline mlp::course::Kernels table() {
  mlp::course::Kernels kernels{};
  kernels.usesTensorCores = kUsesTensorCores;
#define MLP_BIND(name) \
  bindTo(kernels.name, [](auto... all) -> decltype(void(name(theirs(all)...))) { name(theirs(all)...); })
  MLP_BIND(gemm);
  MLP_BIND(addBias);
  MLP_BIND(reluForward);
  MLP_BIND(reluBackward);
  MLP_BIND(softmaxCrossEntropy);
  MLP_BIND(columnSum);
  MLP_BIND(momentumStep);
#undef MLP_BIND
  return kernels;
}

inline std::string placeOf(const std::string& section) {
  for (const auto& [name, place] : kPlacesOfSections) {
    if (name == section) return place;
  }
  return section;
}

}  // namespace mlp_binding
