// The two files of a sparse matrix, and the Table that each becomes.
#include "trainer/data/formats/source.h"
#include "fuzz.h"

void parse(std::string_view bytes) {
  mlp::Input input = mlp::memoryInput("input", bytes);
  mlp::Notes notes;
  const mlp::Table table = mlp::startsWith(bytes, "PK") || !mlp::isLibsvm(bytes)
                               ? mlp::tableOf(mlp::readSparseMatrix(mlp::ZipArchive(input), "input"))
                               : mlp::LibsvmReader(input, bytes.size() % 3).read(notes).first;
  for (size_t row = 0; row < table.rows; ++row)
    table.forEachNonzero(
        row, [&](size_t column, double) { require(table.at(row, column) != 0 && column < table.width()); });
}
