/* Learns exclusive or, saves the model, loads it again and prints its answers.
 *
 *   cc xor.c $(pkg-config --cflags --libs mlp_train) -o xor */
#include <mlp_train.h>
#include <stdio.h>
#include <stdlib.h>

static void check(mlp_status status) {
  if (status == MLP_OK) return;
  fprintf(stderr, "%s\n", mlp_message());
  exit(1);
}

int main(void) {
  const float inputs[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  const float answers[4] = {0, 1, 1, 0};
  const char* const classes[] = {"same", "different"};
  mlp_table *x, *y;
  check(mlp_table_from_matrix(inputs, MLP_FLOAT32, 4, 2, 2, 1, &x));
  check(mlp_table_from_matrix(answers, MLP_FLOAT32, 4, 1, 1, 1, &y));

  mlp_settings* settings;
  check(mlp_settings_new(&settings));
  check(mlp_settings_set(settings, "hidden", "16"));
  check(mlp_settings_set(settings, "lr", "0.1"));
  check(mlp_settings_set_classes(settings, classes, NULL, 2));

  mlp_model *trained, *loaded;
  check(mlp_train(x, y, settings, &trained));
  check(mlp_model_save(trained, "xor.safetensors"));
  check(mlp_model_load("xor.safetensors", &loaded));

  double chances[4][2];
  check(mlp_predict(loaded, x, NULL, &chances[0][0], 8));
  for (int row = 0; row < 4; ++row)
    printf("%g %g: %s\n", inputs[row][0], inputs[row][1],
           mlp_model_output_name(loaded, chances[row][1] > 0.5));

  mlp_model_free(loaded);
  mlp_model_free(trained);
  mlp_settings_free(settings);
  mlp_table_free(y);
  mlp_table_free(x);
  return 0;
}
