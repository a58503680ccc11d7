/* libmlp_train: trains small neural networks, and predicts with them, from memory. docs/library.md has more.
 *
 * No function prints, exits, or touches a signal. Any may be called from any thread. A handle may be read by
 * several threads at once, as long as none changes or frees it. Text is UTF-8. */
#ifndef MLP_TRAIN_H
#define MLP_TRAIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg): this is C. */
typedef enum {
  MLP_OK = 0,
  MLP_DIVERGED = 1,
  MLP_BAD_INPUT = 2, /* a setting, the data or a file */
  MLP_DEVICE_ERROR = 3,
  MLP_CANCELLED = 4,
  MLP_OUT_OF_MEMORY = 5
} mlp_status;

const char* mlp_version(void);

/* Why this thread's last call failed. After a success: its notes and warnings, a line each. It lasts until
 * the thread's next call that returns a status. */
const char* mlp_message(void);

/* ---- Tables. One borrows the numbers and codes that it is given, which must outlive it, and must
 * not change during a call. */

typedef struct mlp_table mlp_table;
typedef enum { MLP_FLOAT32, MLP_FLOAT64 } mlp_type;

/* A matrix, with NaN for a missing value. Strides count elements: `columns` and 1 for row-major. */
mlp_status mlp_table_from_matrix(const void* values, mlp_type type, size_t rows, size_t columns,
                                 ptrdiff_t row_stride, ptrdiff_t column_stride, mlp_table** table);

/* A sparse matrix, as compressed sparse rows: row r has the entries row_starts[r] to row_starts[r + 1] - 1,
 * in any order. Entries of one cell add up. It gives the same model as the dense matrix. */
mlp_status mlp_table_from_csr(const void* values, mlp_type type, size_t rows, size_t columns,
                              const int64_t* row_starts, const int32_t* entry_columns, mlp_table** table);

/* A table with no columns yet. Each is then added with its type, which the model keeps. A name may be NULL. A
 * missing value is NaN, or the code -1. A boolean is 0 or 1, and a date is its seconds since 1970. */
mlp_status mlp_table_new(size_t rows, mlp_table** table);
mlp_status mlp_table_add_numbers(mlp_table* table, const char* name, const double* values);
mlp_status mlp_table_add_booleans(mlp_table* table, const char* name, const double* values);

/* The seconds are in UTC, but under MLP_ZONE_NONE they are what a clock showed. A model with a daily or
 * weekly cycle refuses MLP_ZONE_NONE if it was trained on MLP_ZONE_LOCAL, and the reverse. */
typedef enum { MLP_ZONE_UTC, MLP_ZONE_NONE, MLP_ZONE_LOCAL } mlp_zone;
mlp_status mlp_table_add_dates(mlp_table* table, const char* name, const double* seconds, mlp_zone zone);

/* Each code is a place in `texts`. Text is read as a CSV file's is, so it may turn out to be of any type. */
mlp_status mlp_table_add_categories(mlp_table* table, const char* name, const int32_t* codes,
                                    const char* const* texts, size_t text_count);
mlp_status mlp_table_add_text(mlp_table* table, const char* name, const int32_t* codes,
                              const char* const* texts, size_t text_count);

/* How much each row of a table of features counts, in the loss and in every score: 0 or more. NULL for ones.
 */
mlp_status mlp_table_set_weights(mlp_table* table, const double* weights);
void mlp_table_free(mlp_table* table);

/* ---- Settings. */

typedef struct mlp_settings mlp_settings;

mlp_status mlp_settings_new(mlp_settings** settings);

/* `name` is a flag of `mlp_train train` without its dashes, such as "lr" or "hidden". The value of a switch
 * is NULL. Values are checked when they are used. */
mlp_status mlp_settings_set(mlp_settings* settings, const char* name, const char* value);

/* Chooses the names that mlp_settings_set takes, and that messages use: the command's flags, which is the
 * default, or the Python package's parameters, such as "max_iter". */
typedef enum { MLP_BY_FLAG, MLP_BY_PARAMETER } mlp_naming;
mlp_status mlp_settings_set_naming(mlp_settings* settings, mlp_naming naming);

/* Makes the targets places in this list, from 0. Some may not occur. `weights` is NULL, or has one for each.
 */
mlp_status mlp_settings_set_classes(mlp_settings* settings, const char* const* names, const double* weights,
                                    size_t count);

/* What those names spell: "text", "integer", "float", "boolean" or "date". The model only keeps it, as
 * `class_type` in its JSON, for whoever loads it. */
mlp_status mlp_settings_set_class_type(mlp_settings* settings, const char* type);

/* Rules for every split that training makes, each a table with a row for each training row, or NULL. No group
 * lies on both sides, and held-out rows have later times, which are dates or numbers. For columns of the
 * features themselves, set "group" or "time". The tables must outlive the training. */
mlp_status mlp_settings_set_split_rules(mlp_settings* settings, const mlp_table* groups,
                                        const mlp_table* times);

/* Held-out rows for the trials, early stopping and an ensemble's members. They must outlive the training. */
mlp_status mlp_settings_set_validation(mlp_settings* settings, const mlp_table* features,
                                       const mlp_table* targets);

/* Called on the training thread about 20 times a second, with the share of `task` that is done. Returning
 * anything but 0 cancels the training. */
typedef int (*mlp_progress)(void* context, const char* task, double fraction, const char* detail);
mlp_status mlp_settings_set_progress(mlp_settings* settings, mlp_progress progress, void* context);

/* Called on the training thread after each epoch, counted from 1. The score is that of the validation rows,
 * by the run's metric, or NaN. Trials, folds and ensembles do not call it. */
typedef void (*mlp_epoch)(void* context, int epoch, double loss, double score);
mlp_status mlp_settings_set_epoch_callback(mlp_settings* settings, mlp_epoch callback, void* context);
void mlp_settings_free(mlp_settings* settings);

/* ---- Models. `settings` may be NULL, for the defaults. */

typedef struct mlp_model mlp_model;

/* Makes mlp_train start from a copy of this model, with its columns, scaling and classes. MLP_NEW_RUN is the
 * setting "init". MLP_WARM_START also counts on from the model's epochs and rows, and MLP_PARTIAL_FIT takes
 * over its optimiser's state as well, so that n runs of one epoch at a constant rate are one run of n. For
 * the first run of such a series, `model` is NULL. */
typedef enum { MLP_NEW_RUN, MLP_WARM_START, MLP_PARTIAL_FIT } mlp_sequel;
mlp_status mlp_settings_set_start(mlp_settings* settings, const mlp_model* model, mlp_sequel sequel);

mlp_status mlp_train(const mlp_table* features, const mlp_table* targets, const mlp_settings* settings,
                     mlp_model** model);

/* Each writes rows x width doubles, row-major, and refuses if `capacity` is less than that. The first gives
 * the probability of each class or label, or the value of each target or of its quantiles. The second gives
 * the network's inputs.
 */
mlp_status mlp_predict(const mlp_model* model, const mlp_table* features, const mlp_settings* settings,
                       double* outputs, size_t capacity);
mlp_status mlp_preprocess(const mlp_model* model, const mlp_table* features, const mlp_settings* settings,
                          double* inputs, size_t capacity);

/* Writes how much the loss on these rows rises when each column is shuffled: one double for each column of
 * the training features, in their order. The targets of a classifier are its classes' names. */
mlp_status mlp_importance(const mlp_model* model, const mlp_table* features, const mlp_table* targets,
                          const mlp_settings* settings, double* rises, size_t capacity);
size_t mlp_model_outputs(const mlp_model* model);
size_t mlp_model_inputs(const mlp_model* model);

/* These last as long as the model. The first is the class or target of an output, or NULL past the last.
 * The second is JSON: `network`, `recipe`, `preprocessing`, and after mlp_train the rest of `train --json`.
 */
const char* mlp_model_output_name(const mlp_model* model, size_t output);
const char* mlp_model_json(const mlp_model* model);

/* The command's own safetensors files, on disk or in memory. The bytes last as long as the model.
 * Saving replaces only an empty file or a model. */
mlp_status mlp_model_save(const mlp_model* model, const char* path);
mlp_status mlp_model_load(const char* path, mlp_model** model);
mlp_status mlp_model_to_bytes(const mlp_model* model, const void** bytes, size_t* size);
mlp_status mlp_model_from_bytes(const void* bytes, size_t size, mlp_model** model);

/* As mlp_model_to_bytes, but with the optimiser's state, which mlp_model_from_bytes then keeps. */
mlp_status mlp_model_state_to_bytes(const mlp_model* model, const void** bytes, size_t* size);
void mlp_model_free(mlp_model* model);
/* NOLINTEND(modernize-use-using, modernize-redundant-void-arg) */

#ifdef __cplusplus
}
#endif

#endif
