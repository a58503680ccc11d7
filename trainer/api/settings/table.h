// Every setting, once. The command's flags and help, the C library and Python all read this table.
//
// To add a setting, give it a row here and a field in api/requests.h. Python's constructor lists it too,
// since scikit-learn reads that signature.
#pragma once

#include <string_view>

#include "types.h"

namespace mlp {

// One bit for each command.
namespace in {
constexpr unsigned kCases = 1, kTrain = 2, kEval = 4, kPredict = 8, kSweep = 16, kBench = 32;
constexpr unsigned kTraining = kTrain | kSweep | kBench, kTables = kTraining | kEval | kPredict, kAll = 63;
}  // namespace in

struct Setting {
  struct Use {
    unsigned commands = 0;
    const char* help = "";
  };

  std::string_view group;      // its heading in --help
  std::string_view key;        // the flag without its dashes, which is the C library's name for it
  std::string_view parameter;  // Python's name for it. Empty if it is for the command alone
  SettingType type;
  Use use;
  Use otherUses[2]{};  // by commands whose help differs

  bool isFor(unsigned commands) const {
    return ((use.commands | otherUses[0].commands | otherUses[1].commands) & commands) != 0;
  }
};

namespace setting_types {

// A sweep numbers its models in this order, so rows that exist must not change places.
// clang-format off
inline constexpr Setting kSettings[] = {
    {"Data", "data", "", text<&DataRequest::data>("PATH"),
     {in::kTraining, "a folder of IDX or NumPy files, or one IDX, CSV, TSV, LIBSVM, .npy or .npz file, gzipped "
                     "or not (default: the bundled Fashion-MNIST subset)"},
     {{in::kEval, "a file like the one trained on, or a folder, whose test split is taken (default: the "
                  "bundled images)"},
      {in::kPredict, "a file like the one trained on, or a folder, whose test split is taken; no target is "
                     "needed"}}},
    {"Data", "labels", "", text<&DataRequest::labels>("FILE"),
     {in::kTraining | in::kEval, "the targets, if they are in a file of their own"}},
    {"Data", "test", "", text<&DataRequest::test>("PATH"),
     {in::kTraining, "rows to score at the end (default: a folder's test split)"}},
    {"Data", "test-labels", "", text<&DataRequest::testLabels>("FILE"),
     {in::kTraining, "their targets, if they are in a file of their own"}},
    {"Data", "target", "", text<&DataRequest::target>("COLUMNS"),
     {in::kTraining, "the columns to predict, by name or by number from 1"}},
    {"Data", "ignore", "ignore", text<&DataRequest::ignore>("COLUMNS"),
     {in::kTraining, "columns to leave out"}},
    {"Data", "categorical", "categorical", text<&DataRequest::categorical>("COLUMNS"),
     {in::kTraining, "columns whose values are codes, such as postcodes; in these, NA is a value too. It may "
                     "name the target"}},
    {"Data", "numeric", "numeric", text<&DataRequest::numeric>("COLUMNS"),
     {in::kTables, "columns that are numbers, whatever they look like; in these, text is a missing value. It "
                   "may name the target"}},
    {"Data", "weight", "", text<&DataRequest::weight>("COLUMN"),
     {in::kTraining, "how much each row counts, in the loss and in every score"},
     {{in::kEval, "how much each row counts (default: the model's column of weights, if the file has it)"}}},
    {"Data", "quantiles", "quantiles", readBy<&DataRequest::quantiles, quantileLevels>("LEVELS"),
     {in::kTraining, "predict these quantiles of the target, such as 0.1,0.5,0.9 for an 80% interval"}},
    {"Data", "validation", "validation_fraction", number<&TrainRequest::validation>("FRACTION", kBelowOne),
     {in::kTrain | in::kBench, "hold out this share of the training rows (default 0; 0.1 with --patience)"},
     {{in::kSweep, "the share of the training rows that ranks the models (default 0.1)"}}},
    {"Data", "validation-data", "", text<&DataRequest::validationData>("PATH"),
     {in::kTraining, "your own held-out rows, for the trials, early stopping, an ensemble's members and a sweep"}},
    {"Data", "validation-labels", "", text<&DataRequest::validationLabels>("FILE"),
     {in::kTraining, "their targets, if they are in a file of their own"}},
    {"Data", "group", "groups", text<&DataRequest::group>("COLUMNS"),
     {in::kTraining, "rows that share this, such as a customer, never lie on both sides of a split. It is no "
                     "feature"}},
    {"Data", "time", "time", text<&DataRequest::time>("COLUMN"),
     {in::kTraining, "dates or numbers; in every split the held-out rows are later than the training rows"}},
    {"Data", "scale", "scale", choice<&DataRequest::scale>(stored::kScales),
     {in::kTraining, "pixels divides by 255, standard gives each column mean 0 and deviation 1, sparse does "
                     "not centre those that are mostly zeros, and none leaves inputs and targets alone (default auto)"}},
    {"Data", "transpose", "transpose", toggle<&DataRequest::transpose>(),
     {in::kTraining, "swap each image's rows and columns, as EMNIST needs"}},
    {"Data", "as-is", "as_is", toggle<&DataRequest::asIs>(),
     {in::kTables, "take each number as it stands, even a wild one, or one of another unit or scale than the "
                   "model's"}},

    {"Reading a table", "header", "", choice<&Dialect::header>(kNoOrYes),
     {in::kTables, "whether the first row holds the columns' names"}},
    {"Reading a table", "delimiter", "", readBy<&Dialect::delimiter, delimiter>("C"),
     {in::kTables, "what parts the cells: one character, tab or space"}},
    {"Reading a table", "decimal", "", readBy<&Dialect::decimalMark, decimalMark>("C"),
     {in::kTables, "the decimal mark: a point or a comma"}},
    {"Reading a table", "day-first", "day_first", choice<&DataRequest::dayFirst>(kNoOrYes),
     {in::kTables, "whether 01/02/2024 is the first of February"}},
    {"Reading a table", "encoding", "", text<&Dialect::encoding>("NAME"),
     {in::kTables, "such as windows-1251 or shift_jis. Each of these five is taken from the model or the file "
                   "if not given"}},

    {"Network", "hidden", "hidden_layer_sizes", readBy<&Settings::hidden, hiddenWidths>("WIDTHS"),
     {in::kTraining, "the hidden layers: 256, 256-128 or none (default 256)"}},
    {"Network", "activation", "activation", choice<&Settings::activation>(kActivationNames),
     {in::kTraining, "after each hidden layer (default relu)"}},
    {"Network", "no-bias", "no_bias", toggle<&Settings::bias, false>(),
     {in::kTraining, "layers have weights only"}},
    {"Network", "dropout", "dropout", number<&Settings::dropout>("P", kBelowOne),
     {in::kTraining, "drop each hidden value with this probability while training"}},
    {"Network", "init", "init", text<&Request::init>("MODEL"),
     {in::kTraining, "start from these weights, saved by mlp_train or by PyTorch"}},

    {"Loss", "loss", "loss", {"", storeLoss, {}, kLossNames, std::size(kLossNames)},
     {in::kTraining, "default: mse if the target is continuous, else cross-entropy. bce is for several "
                     "yes-or-no labels to a row, mae and huber bear outliers, and poisson is for counts"}},
    {"Loss", "label-smoothing", "label_smoothing", number<&Settings::labelSmoothing>("P", kZeroToOne),
     {in::kTraining, "for cross-entropy: spread this much over all classes (default 0)"}},

    {"Judging", "metric", "metric", choice<&Settings::metric>(kMetricNames),
     {in::kTrain | in::kSweep, "what picks the best epoch (default loss) and ranks a sweep (default accuracy "
                               "or rmse)"}},
    {"Judging", "class-weight", "class_weight", choice<&Settings::classWeights>(kClassWeightNames, 2),
     {in::kTraining, "balanced gives each class the same weight in the loss"}},
    {"Judging", "folds", "folds", whole<&TrainRequest::folds, 2, 100>("K"),
     {in::kTrain, "cross-validate in K folds, and then train on all the rows; --out is optional"}},

    {"Recipe", "recipe", "recipe", choice<&Settings::preset>(kPresetNames),
     {in::kTrain, "the settings that the other flags change: chosen from the data (the default), case 7's, or "
                  "the most accurate ensemble for a table"},
     {{in::kSweep | in::kBench, "the settings that the other flags change: chosen from the data (the "
                                "default), or case 7's. best is for train alone"}}},
    {"Recipe", "epochs", "max_iter", whole<&Settings::epochs, 0, kMostEpochs>("N"),
     {in::kTraining, "passes over the rows, or iterations of lbfgs; 0 saves the initial weights"}},
    {"Recipe", "batch", "batch_size", readBy<&Settings::batch, batchRows>("N|full"),
     {in::kTraining, "rows in a step"}},
    {"Recipe", "optimizer", "solver", {"", storeSolver, {}, kSolverNames, std::size(kSolverNames)},
     {in::kTraining, "naming this, --lr or --momentum gives plain training: sgd unless you say otherwise, and "
                     "no decay, dropout or clipping but what you ask for"}},
    // The optimiser may set this, so it must follow that.
    {"Recipe", "convention", "convention", choice<&Settings::convention>(kConventionNames),
     {in::kTraining, "whose formulas to follow (default: scikit-learn's with adam, lbfgs or --alpha)"}},
    {"Recipe", "lr", "learning_rate_init", number<&Settings::learningRate>("RATE", kZeroOrMore),
     {in::kTraining, "the learning rate"}},
    {"Recipe", "momentum", "momentum", number<&Settings::momentum>("M", kBelowOne),
     {in::kTraining, "SGD's momentum, or AdamW's first beta (default 0.9)"}},
    {"Recipe", "nesterov", "nesterovs_momentum", choice<&Settings::nesterov>(kNoOrYes),
     {in::kTraining, "whether SGD's momentum is Nesterov's (default: only under scikit-learn's convention)"}},
    {"Recipe", "beta-1", "beta_1", number<&Settings::beta1>("B", kBelowOne),
     {in::kTraining, "the decay of Adam's mean gradient (default 0.9)"}},
    {"Recipe", "beta-2", "beta_2", number<&Settings::beta2>("B", kBelowOne),
     {in::kTraining, "the decay of Adam's mean squared gradient (default 0.999)"}},
    {"Recipe", "epsilon", "epsilon", number<&Settings::epsilon>("E", kEpsilons),
     {in::kTraining, "what Adam adds to the root of that (default 1e-8)"}},
    {"Recipe", "weight-decay", "weight_decay", number<&Settings::weightDecay>("D", kZeroOrMore),
     {in::kTraining, "as in PyTorch's SGD and AdamW"}},
    {"Recipe", "alpha", "alpha", number<&Settings::alpha>("A", kZeroOrMore),
     {in::kTraining, "scikit-learn's L2 penalty: a batch's summed loss gains A / 2 times the squared weights"}},
    {"Recipe", "clip-norm", "clip_norm", number<&Settings::clipNorm>("NORM", kZeroOrMore),
     {in::kTraining, "scale each step's gradient down to this length; 0 for never"}},
    {"Recipe", "schedule", "learning_rate", choice<&Settings::schedule>(kScheduleNames),
     {in::kTraining, "cosine takes the rate to zero, step by step; invscaling lowers it with the rows seen, and "
                     "adaptive whenever progress stalls (default cosine)"}},
    {"Recipe", "power", "power_t", number<&Settings::power>("P", kZeroOrMore),
     {in::kTraining, "invscaling divides the rate by the rows seen, to this power (default 0.5)"}},
    {"Recipe", "shuffle", "shuffle", choice<&Settings::shuffle>(kShuffleNames),
     {in::kTraining, "when the rows get a new order (default epoch)"}},
    {"Recipe", "patience", "patience", whole<&Settings::patience, 0, kMostEpochs>("N"),
     {in::kTraining, "stop after N epochs without a better validation score, and keep the best epoch's weights"}},
    {"Recipe", "early-stopping", "early_stopping", toggle<&Settings::earlyStopping>(),
     {in::kTraining, "as in scikit-learn: stop when the validation accuracy or r2 stalls, and keep the best epoch"}},
    {"Recipe", "tol", "tol", number<&Settings::tolerance>("T", kZeroOrMore),
     {in::kTraining, "stop when the training loss gains less than this, or under --early-stopping the score. "
                     "lbfgs stops at a gradient this small (default: none)"}},
    {"Recipe", "no-change", "n_iter_no_change", whole<&Settings::noChange, 0, kMostEpochs>("N"),
     {in::kTraining, "those two, and the adaptive rate, bear N epochs without such a gain (default 10)"}},
    {"Recipe", "evaluations", "max_fun", whole<&Settings::evaluations, 1, INT_MAX>("N"),
     {in::kTraining, "lbfgs stops once it has taken the loss this often (default 15000)"}},
    {"Recipe", "seed", "random_state", whole<&Settings::seed, uint64_t{0}, UINT64_MAX>("N"),
     {in::kTraining, "the seed of the weights, the row order and dropout (default 20260829)"}},

    {"Prediction", "keep", "", text<&DataRequest::keep>("COLUMNS"),
     {in::kPredict, "copy these columns, such as an id, before the answer"}},
    {"Prediction", "probabilities", "", toggle<&PredictRequest::probabilities>(),
     {in::kPredict, "add a column for each class or label"}},
    {"Prediction", "sample", "", toggle<&PredictRequest::sample>(),
     {in::kPredict, "draw each class by its probability, rather than take the likeliest"}},
    {"Prediction", "temperature", "", number<&PredictRequest::temperature>("T", kAboveZero),
     {in::kPredict, "with --sample: divide the logits by T (default 1)"}},
    {"Prediction", "seed", "", whole<&PredictRequest::seed, uint64_t{0}, UINT64_MAX>("N"),
     {in::kPredict, "with --sample: the seed of the draws (default 20260829)"}},

    {"Running", "engine", "engine", choice<&TrainRequest::engine>(kEngineNames),
     {in::kTrain | in::kSweep, "auto, the default, takes the fastest that fits"},
     {{in::kBench, "time only this one; auto is the one that train would take (default: all)"}}},
    {"Running", "precision", "precision", choice<&Settings::precision>(kPrecisionNames),
     {in::kTraining, "f16 needs a GPU (default f32)"}},
    // The first sets the whole DeviceRequest, so the second must follow it.
    {"Running", "device", "device", readBy<&TrainRequest::device, deviceNamed>("auto|cpu|gpu|gpu:N"),
     {in::kAll, "auto, the default, takes a GPU if there is one and the work repays opening it"}},
    {"Running", "threads", "n_jobs", whole<&DeviceRequest::threads, 1, kMostThreads>("N"),
     {in::kAll, "the most CPU threads (default: one for each core allowed, or OMP_NUM_THREADS)"}},
};
// clang-format on

}  // namespace setting_types

using setting_types::kSettings;

// The request that a caller's values make. valueOf(setting) gives an optional SettingValue.
template <class ValueOf>
Request readSettings(const ValueOf& valueOf) {
  Request request;
  for (const Setting& row : kSettings) {
    if (const std::optional<SettingValue> value = valueOf(row)) row.type.store(row.type, *value, request);
  }
  request.data.threads = request.device.threads;
  if (request.settings.metric == Metric::kAuto) request.settings.metric.reset();
  if (!request.data.quantiles.empty() && !request.settings.loss) request.settings.loss = Loss::kQuantile;
  return request;
}

}  // namespace mlp
