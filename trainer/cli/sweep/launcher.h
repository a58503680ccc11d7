// This process's place among those that mpirun or srun started, read from the launcher's variables.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "../options/options.h"

namespace mlp::cli {

struct Rank {
  int index = 0;
  int count = 1;
  int local = 0;  // among the ranks on this machine
  // A command in the shell of `srun -n 8 --pty bash` has task 0's variables, and no other rank is running.
  // The real task 0 of an srun started from there looks the same. So after its share it trains what is left.
  bool mayBeAlone = false;

  bool owns(int model) const { return model % count == index; }
};

inline Rank launcherRank() {
  struct Variables {
    const char* index;
    const char* count;
    const char* local;
  };
  // An mpirun inside a Slurm job inherits Slurm's variables, so Slurm comes last. A batch script itself has
  // SLURM_PROCID and SLURM_NTASKS though it is one process; only srun sets SLURM_STEP_NUM_TASKS.
  constexpr Variables kLaunchers[] = {
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},  // Open MPI
      {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},                                     // MPICH
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
  };
  const auto variable = [](const char* name) -> std::optional<int> {
    const char* text = std::getenv(name);
    if (text == nullptr || *text == '\0') return std::nullopt;
    const int value = wholeNumber<int>(text).value_or(-1);
    if (value < 0)
      throw badUsage(format("the launcher's variable %s is '%s', not a count", name, abridged(text).c_str()));
    return value;
  };
  for (const Variables& names : kLaunchers) {
    const std::optional<int> index = variable(names.index);
    const std::optional<int> count = variable(names.count);
    if (!index || !count) continue;
    if (*index >= *count)
      throw badUsage(format("%s is %d, but %s is only %d", names.index, *index, names.count, *count));
    // srun --mpi=pmi2 sets MPICH's first two variables, and its own third.
    return {*index, *count, variable(names.local).value_or(variable("SLURM_LOCALID").value_or(*index)),
            *index == 0 && *count > 1 && std::getenv("SLURM_PTY_PORT") != nullptr};
  }
  return {};
}

}  // namespace mlp::cli
