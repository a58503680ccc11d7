// A sweep's folder: the only thing that its ranks, and its earlier runs, have in common.
//
// Every file appears whole, by a rename, and its bytes depend on the sweep alone. So it does not matter who
// writes one, or if two do, and no lock is needed.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "../model/model_file.h"

namespace mlp {

constexpr int kSweepFormat = 1;

// What became of one model.
struct SweepRecord {
  int64_t divergedAt = 0;  // a step, or 0 if it did not
  int epochs = 0;
  double trainLoss = NAN;
  Score validation{NAN, NAN};
  Score test{NAN, NAN};  // NaN without test rows

  bool ok() const { return divergedAt == 0; }
};

class SweepFolder {
 public:
  // Makes the folder this sweep's, or checks that it already is. `identity` holds all that decides a result.
  SweepFolder(std::string path, const Json& identity) : path_(std::move(path)) {
    makeFolder(path_);
    // The manifest is written first, so these without it are not another rank's work.
    for (const char* name : {"results.csv", "best.safetensors", "models"}) {
      if (pathExists(file(name)) && !pathExists(file("sweep.json"))) {
        throw badFile(path_, format("already holds %s, but no sweep.json; give --out a new folder", name));
      }
    }
    if (!pathExists(file("sweep.json"))) claim(identity);
    compare(identity);
    makeFolder(file("models"));
  }

  std::string file(const std::string& name) const { return joinPath(path_, name); }

  // Whether a path is, or will be, one of the sweep's own files.
  bool owns(const std::string& path) const {
    const std::string folder = resolvedPath(folderOf(path));
    const std::string name = fileNameOf(path);
    return folder == resolvedPath(file("models")) ||
           (folder == resolvedPath(path_) &&
            (name == "sweep.json" || name == "results.csv" || name == "best.safetensors"));
  }

  void keepAsBest(int model) const {
    readModelFile(modelFile(model));  // refuses one that was damaged since it was stored
    writeFile(file("best.safetensors"), readFile(modelFile(model)));
  }

  // Writes in the background, since a disk is slower than a GPU. The record comes last, and marks the
  // model as done. A diverged model is not kept.
  void store(int model, const SweepRecord& record, Model trained) {
    waitUntilAtMost(kWritesAtOnce - 1);
    writes_.push_back(std::async(std::launch::async, [this, model, record, trained = std::move(trained)] {
      if (record.ok()) writeFile(modelFile(model), modelBytes(trained));
      writeFile(recordFile(model), recordJson(record).dump(2) + '\n');
    }));
  }

  // The records of the models that are done, by anyone.
  std::vector<std::optional<SweepRecord>> records(int models) {
    waitUntilAtMost(0);
    // One listing, rather than a look at each name: NFS may remember for a while that a name was missing.
    const std::vector<std::string> names = listFolder(file("models"));
    const auto present = [&](const std::string& name) {
      return std::binary_search(names.begin(), names.end(), name);
    };
    std::vector<std::optional<SweepRecord>> found(models);
    for (int model = 0; model < models; ++model) {
      if (!present(stem(model) + ".json")) continue;
      const SweepRecord record = readRecord(recordFile(model));
      if (!record.ok() || present(stem(model) + ".safetensors")) found[model] = record;
    }
    return found;
  }

 private:
  static constexpr size_t kWritesAtOnce = 8;

  static std::string stem(int model) { return std::to_string(model + 1); }
  std::string modelFile(int model) const { return file("models/" + stem(model) + ".safetensors"); }
  std::string recordFile(int model) const { return file("models/" + stem(model) + ".json"); }

  void waitUntilAtMost(size_t writes) {
    for (; writes_.size() > writes; writes_.pop_front()) writes_.front().get();
  }

  static void makeFolder(const std::string& path) {
    if (mkdir(path.c_str(), 0777) == 0) return;
    const int cause = errno;
    if (isFolder(path)) return;
    throw badFile(path, cause == EEXIST ? "is a file; a sweep needs a folder"
                        : cause == ENOENT
                            ? "cannot make the folder: its parent does not exist; create that first"
                            : format("cannot make the folder: %s", std::strerror(cause)));
  }

  // A link, unlike a rename, fails if the name is taken. So of two sweeps that start together, one is
  // refused.
  void claim(const Json& identity) const {
    const std::string draft = file(format(".sweep.%08x.json", std::random_device()()));
    const std::string manifest = file("sweep.json");
    writeFile(draft, Json::object({{"format_version", kSweepFormat}, {"sweep", identity}}).dump(2) + '\n');
    const bool noLinksHere = link(draft.c_str(), manifest.c_str()) != 0 && !pathExists(manifest);
    if (noLinksHere) rename(draft.c_str(), manifest.c_str());
    unlink(draft.c_str());
  }

  void compare(const Json& identity) const {
    const std::string text = readFile(file("sweep.json"));
    std::vector<std::string> differing;
    try {
      const Json manifest = Json::parse(text);
      if (manifest.at("format_version").asInteger() > kSweepFormat)
        throw badUsage("a newer mlp_train wrote it");
      for (const auto& [key, value] : identity.members()) {
        if (manifest.at("sweep").at(key).dump() != value.dump()) differing.push_back(key);
      }
    } catch (const Error& error) {
      throw badFile(file("sweep.json"),
                    std::string("cannot be used: ") + error.what() + "; give --out a new folder");
    }
    if (differing.empty()) return;
    throw badFile(path_,
                  "holds a different sweep (it differs in: " + joined(differing, ", ") +
                      "; see its sweep.json). Repeat that sweep's command, or give --out a new folder");
  }

  static Json recordJson(const SweepRecord& record) {
    return Json::object({{"diverged_at_step", record.divergedAt},
                         {"epochs", record.epochs},
                         {"train_loss", record.trainLoss},
                         {"validation_loss", record.validation.loss},
                         {"validation_metric", record.validation.metric},
                         {"test_loss", record.test.loss},
                         {"test_metric", record.test.metric}});
  }

  static SweepRecord readRecord(const std::string& path) {
    const std::string text = readFile(path);
    try {
      const Json json = Json::parse(text);
      const auto number = [&](const char* key) { return json.at(key).asNumberOrNan(); };
      return {json.at("diverged_at_step").asInteger<int64_t>(0),
              json.at("epochs").asInteger(0),
              number("train_loss"),
              {number("validation_loss"), number("validation_metric")},
              {number("test_loss"), number("test_metric")}};
    } catch (const Error& error) {
      throw badFile(
          path, std::string("is damaged: ") + error.what() + "; delete it, and that model is trained again");
    }
  }

  std::string path_;
  std::deque<std::future<void>> writes_;
};

}  // namespace mlp
