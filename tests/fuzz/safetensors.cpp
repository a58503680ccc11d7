// The safetensors container.
#include "trainer/files/safetensors.h"
#include "fuzz.h"

void parse(std::string_view bytes) {
  const mlp::Safetensors content = mlp::parseSafetensors(bytes);
  require(mlp::parseSafetensors(mlp::safetensorsBytes(content, true)).tensors.size() ==
          content.tensors.size());
}
