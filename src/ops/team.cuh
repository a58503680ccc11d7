// The warp as a team: see team.h. All 32 lanes must make each call, and all get its result.

struct WarpTeam {
  int lane;

  template <class Visit>
  __device__ void each(int count, Visit visit) const {
    for (int i = lane; i < count; i += 32) visit(i);
  }

  template <class T, class Term>
  __device__ T sum(int count, Term term) const {
    T total = 0;
    for (int i = lane; i < count; i += 32) total += term(i);
    for (int distance = 16; distance > 0; distance /= 2) total += __shfl_xor_sync(~0U, total, distance);
    return total;
  }

  template <class T, class Term>
  __device__ T max(int count, Term term) const {
    T top = -exact::infinity<T>();
    for (int i = lane; i < count; i += 32) top = greater(top, term(i));
    for (int distance = 16; distance > 0; distance /= 2)
      top = greater(top, __shfl_xor_sync(~0U, top, distance));
    return top;
  }
};
