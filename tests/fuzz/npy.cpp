// The .npy reader, and the Table that its array becomes.
#include "trainer/data/formats/npy.h"
#include "trainer/data/table.h"
#include "fuzz.h"

void parse(std::string_view bytes) {
  mlp::Input input = mlp::memoryInput("input", bytes);
  const mlp::Table table = mlp::tableOf(mlp::readNpy(input));
  for (size_t row = 0; row < table.rows; ++row) table.text(row, table.width() - 1);
}
