// Every command and flag, once. Parsing, --help and the man page all read this table.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mlp {

constexpr const char* kVersion = "1.0.0";

enum class Command : uint8_t { kCases, kTrain, kEval, kPredict, kSweep, kBench };

struct CommandInfo {
  Command command;
  const char* word;  // what follows the program's name
  const char* arguments;
  const char* summary;
  const char* example;

  std::string name() const {
    return command == Command::kCases ? "mlp_train" : std::string("mlp_train ") + word;
  }
};

constexpr CommandInfo kCommands[] = {
    {Command::kCases, "", "[options]",
     "Check the kernels with eight cases that end in training on Fashion-MNIST.",
     "--case 3,grad-check --keep-going"},
    {Command::kTrain, "train", "[--data PATH] --out MODEL [options]",
     "Train a network on a table or on images, and save it.",
     "--data iris.csv --target species --out iris.safetensors"},
    {Command::kEval, "eval", "--model MODEL [--data PATH] [options]", "Score a saved model on labelled data.",
     "--model iris.safetensors --data held_out.csv --plot confusion.svg"},
    {Command::kPredict, "predict", "--model MODEL --data PATH [options]",
     "Print a saved model's prediction for each row, as CSV.",
     "--model iris.safetensors --data new.csv --probabilities"},
    {Command::kSweep, "sweep", "[--data PATH] --out DIR [options]",
     "Train a model for each combination of settings, and keep the best. In the network, loss and recipe "
     "flags, commas list alternatives and a..b is a range of whole numbers.",
     "--lr 0.01,0.03,0.1 --hidden 128,256 --seed 1..8 --out runs"},
    {Command::kBench, "bench", "[options]", "Time every engine that can run here.",
     "--hidden 512-256 --batch 256"},
};

constexpr const CommandInfo& commandInfo(Command command) { return kCommands[int(command)]; }

struct OptionInfo {
  std::string_view group;
  std::string_view flag;
  std::string_view value;  // empty for a switch
  unsigned commands;       // one bit for each command that takes it
  const char* help;

  bool belongsTo(Command command) const { return (commands >> int(command) & 1) != 0; }
  bool sweepable() const {
    return (group == "Network" || group == "Loss" || group == "Recipe") && !value.empty();
  }
};

namespace in {
constexpr unsigned kCases = 1, kTrain = 2, kEval = 4, kPredict = 8, kSweep = 16, kBench = 32;
constexpr unsigned kTraining = kTrain | kSweep | kBench, kTables = kTraining | kEval | kPredict, kAll = 63;
}  // namespace in

// A flag has a row for each of its meanings.
constexpr OptionInfo kOptions[] = {
    {"Cases", "--data", "DIR", in::kCases,
     "a folder with the four Fashion-MNIST files (default: the bundled ones)"},
    {"Cases", "--case", "LIST", in::kCases, "run only these cases, by number or name"},
    {"Cases", "--keep-going", "", in::kCases, "go on after a case fails"},
    {"Cases", "--tensor-cores", "", in::kCases,
     "judge a gemm that uses WMMA at the precision of its operands"},
    {"Cases", "--verbose", "", in::kCases, "print the measurements on stdout, among the verdicts"},
    {"Cases", "--seed", "N", in::kCases, "the seed of the weights and the row order (default 20260829)"},
    {"Cases", "--timeout", "SECONDS", in::kCases, "the time allowed for each case (default 120)"},
    {"Cases", "--gradescope", "FILE", in::kCases, "write Gradescope's results.json"},
    {"Profiling", "--profile", "", in::kCases,
     "run no case; warm up, then train one epoch inside the NVTX range profile-epoch"},
    {"Profiling", "--engine", "NAME", in::kCases, "the engine to profile (default fused)"},

    {"Model", "--model", "MODEL", in::kEval | in::kPredict, "a file that train or sweep saved"},

    {"Data", "--data", "PATH", in::kTraining,
     "a folder of IDX or NumPy files, or one IDX, CSV, TSV, .npy or .npz file, gzipped or not (default: the "
     "bundled Fashion-MNIST subset)"},
    {"Data", "--data", "PATH", in::kEval,
     "a file like the one trained on, or a folder, whose test split is taken (default: the bundled images)"},
    {"Data", "--data", "PATH", in::kPredict,
     "a file like the one trained on, or a folder, whose test split is taken; no target is needed"},
    {"Data", "--labels", "FILE", in::kTraining | in::kEval,
     "the targets, if they are in a file of their own"},
    {"Data", "--test", "PATH", in::kTraining, "rows to score at the end (default: a folder's test split)"},
    {"Data", "--test-labels", "FILE", in::kTraining, "their targets, if they are in a file of their own"},
    {"Data", "--target", "COLUMNS", in::kTraining, "the columns to predict, by name or by number from 1"},
    {"Data", "--ignore", "COLUMNS", in::kTraining, "columns to leave out"},
    {"Data", "--categorical", "COLUMNS", in::kTraining,
     "columns whose values are codes, such as postcodes; in these, NA is a value too. It may name the "
     "target"},
    {"Data", "--numeric", "COLUMNS", in::kTables,
     "columns that are numbers, whatever they look like; in these, text is a missing value. It may name the "
     "target"},
    {"Data", "--validation", "FRACTION", in::kTrain | in::kBench,
     "hold out this share of the training rows (default 0; 0.1 with --patience)"},
    {"Data", "--validation", "FRACTION", in::kSweep,
     "the share of the training rows that ranks the models (default 0.1)"},
    {"Data", "--scale", "auto|none|pixels|standard", in::kTraining,
     "pixels divides by 255, standard gives each column mean 0 and deviation 1, and none leaves inputs and "
     "targets alone (default auto)"},
    {"Data", "--transpose", "", in::kTraining, "swap each image's rows and columns, as EMNIST needs"},

    {"Reading a table", "--header", "yes|no", in::kTables, "whether the first row holds the columns' names"},
    {"Reading a table", "--delimiter", "C", in::kTables, "what parts the cells: one character, tab or space"},
    {"Reading a table", "--decimal", "C", in::kTables, "the decimal mark: a point or a comma"},
    {"Reading a table", "--day-first", "yes|no", in::kTables, "whether 01/02/2024 is the first of February"},
    {"Reading a table", "--encoding", "NAME", in::kTables,
     "such as windows-1251 or shift_jis. Each of these five is taken from the model or the file if not "
     "given"},

    {"Network", "--hidden", "WIDTHS", in::kTraining, "the hidden layers: 256, 256-128 or none (default 256)"},
    {"Network", "--activation", "relu|tanh|sigmoid|gelu", in::kTraining,
     "after each hidden layer (default relu)"},
    {"Network", "--no-bias", "", in::kTraining, "layers have weights only"},
    {"Network", "--dropout", "P", in::kTraining,
     "drop each hidden value with this probability while training"},
    {"Network", "--init", "MODEL", in::kTraining,
     "start from these weights, saved by mlp_train or by PyTorch"},

    {"Loss", "--loss", "cross-entropy|mse|brier|bce", in::kTraining,
     "default: mse if the target is continuous, else cross-entropy. bce is for several yes-or-no labels to a "
     "row"},
    {"Loss", "--label-smoothing", "P", in::kTraining,
     "for cross-entropy: spread this much over all classes (default 0)"},

    {"Judging", "--metric", "accuracy|loss|auc|rmse|mae", in::kTrain | in::kSweep,
     "what picks the best epoch (default loss) and ranks a sweep (default accuracy or rmse)"},
    {"Judging", "--class-weight", "balanced|none", in::kTraining,
     "balanced gives each class the same weight in the loss"},
    {"Judging", "--folds", "K", in::kTrain, "cross-validate in K folds, and save their models as one"},

    {"Recipe", "--recipe", "auto|best|capstone", in::kTrain,
     "the settings that the other flags change: chosen from the data (the default), the most accurate "
     "ensemble for a table, or case 7's"},
    {"Recipe", "--recipe", "auto|capstone", in::kSweep | in::kBench,
     "the settings that the other flags change: chosen from the data (the default), or case 7's"},
    {"Recipe", "--epochs", "N", in::kTraining, "passes over the rows; 0 saves the initial weights"},
    {"Recipe", "--batch", "N|full", in::kTraining, "rows in a step"},
    {"Recipe", "--optimizer", "sgd|adamw", in::kTraining,
     "naming this, --lr or --momentum gives plain training: sgd unless you say otherwise, and no decay, "
     "dropout or clipping but what you ask for"},
    {"Recipe", "--lr", "RATE", in::kTraining, "the learning rate"},
    {"Recipe", "--momentum", "M", in::kTraining, "SGD's momentum, or AdamW's first beta (default 0.9)"},
    {"Recipe", "--weight-decay", "D", in::kTraining, "as in PyTorch's SGD and AdamW"},
    {"Recipe", "--clip-norm", "NORM", in::kTraining,
     "scale each step's gradient down to this length; 0 for never"},
    {"Recipe", "--schedule", "constant|cosine", in::kTraining,
     "cosine takes the rate to zero, step by step (default cosine)"},
    {"Recipe", "--shuffle", "epoch|once|never", in::kTraining,
     "when the rows get a new order (default epoch)"},
    {"Recipe", "--patience", "N", in::kTraining,
     "stop after N epochs without a better validation score, and keep the best epoch's weights"},
    {"Recipe", "--seed", "N", in::kTraining,
     "the seed of the weights, the row order and dropout (default 20260829)"},

    {"Prediction", "--keep", "COLUMNS", in::kPredict, "copy these columns, such as an id, before the answer"},
    {"Prediction", "--probabilities", "", in::kPredict, "add a column for each class or label"},
    {"Prediction", "--sample", "", in::kPredict,
     "draw each class by its probability, rather than take the likeliest"},
    {"Prediction", "--temperature", "T", in::kPredict, "with --sample: divide the logits by T (default 1)"},
    {"Prediction", "--seed", "N", in::kPredict, "with --sample: the seed of the draws (default 20260829)"},

    {"Output", "--out", "MODEL", in::kTrain, "where to save the model, a safetensors file"},
    {"Output", "--out", "DIR", in::kSweep,
     "the folder for results.csv and best.safetensors; the same command finishes an interrupted sweep"},
    {"Output", "--checkpoint", "FILE", in::kTrain, "save the run's state here as it goes, and on Ctrl-C"},
    {"Output", "--resume", "FILE", in::kTrain, "go on from this checkpoint, with its settings"},
    {"Output", "--plot", "FILE.svg", in::kTrain, "draw the learning curves"},
    {"Output", "--plot", "FILE.svg", in::kEval,
     "draw the confusion matrix, or predicted against true values"},
    {"Output", "--plot", "FILE.svg", in::kSweep, "draw the comparison of the settings"},
    {"Output", "--verbose", "", in::kTrain, "print every epoch, however many there are"},

    {"Running", "--engine", "auto|unfused|fused|graph|resident|simd", in::kTrain | in::kSweep,
     "auto, the default, takes the fastest that fits"},
    {"Running", "--engine", "auto|unfused|fused|graph|resident|simd", in::kBench,
     "time only this one; auto is the one that train would take (default: all)"},
    {"Running", "--models", "N", in::kBench,
     "train N models with consecutive seeds, as a sweep does, and give the time for each (default 1)"},
    {"Running", "--precision", "f32|f64|f16", in::kTraining, "f16 needs a GPU (default f32)"},

    {"General", "--device", "auto|cpu|gpu|gpu:N", in::kAll, "auto, the default, takes a GPU if there is one"},
    {"General", "--threads", "N", in::kAll, "CPU threads (default: one for each core allowed)"},
    {"General", "--json", "FILE", in::kAll, "write the results as JSON too"},
    {"General", "--help", "", in::kAll, "print this command's options"},
    {"General", "--version", "", in::kAll, "print the version"},
    {"General", "--man", "", in::kCases, "print the manual page, in roff"},
};

inline const OptionInfo* findOption(Command command, std::string_view flag) {
  for (const OptionInfo& option : kOptions) {
    if (option.flag == flag && option.belongsTo(command)) return &option;
  }
  return nullptr;
}

}  // namespace mlp
