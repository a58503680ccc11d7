// The JSON parser, and the reading of a model's preprocessing.
#include "trainer/files/preprocessing_json.h"
#include "fuzz.h"

void parse(std::string_view bytes) {
  const mlp::Json json = mlp::Json::parse(bytes);
  const std::string text = json.dump();
  try {
    require(mlp::Json::parse(json.dump(2)).dump() == text);
  } catch (const mlp::Error&) {
    std::abort();  // what we write, we must read
  }
  mlp::preprocessingJson(mlp::preprocessingFromJson(json));
}
