// Replays one warp's code as nvcc would lay it out, for its instructions and its longest chain of waits.
//
// A GPU issues a warp's instructions in order, and stalls only where a value is needed that has not come.
// nvcc moves loads up as far as it can, so within one stretch of straight code each instruction is taken to
// begin as soon as its inputs are there. A stretch ends at a barrier, and where a loop's unrolled body does.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "actions.h"
#include "base/random.h"
#include "unrolling.h"

namespace mlp::analysis {

class Schedule {
 public:
  explicit Schedule(Work& work) : work_(work) {
    for (Value& value : slots_) value.symbol = value.exact = fresh();
    slots_[kZero] = {};
  }

  // Adds to the work, and to the counts of the actions' sites.
  void replay(const std::vector<Action>& actions) {
    for (const Action& action : actions) take(action);
    work_.chain += latest_.cycles;
    work_.farWaits += latest_.farWaits;
  }

 private:
  struct Time {
    double cycles = 0;
    int farWaits = 0;  // on the way there

    void awaits(const Time& other) {
      if (other.cycles > cycles) *this = other;
    }
    Time after(double wait) const { return {cycles + wait, farWaits + int(wait >= kFarLatency)}; }
  };

  // Two values of one `exact` are equal, and two of one `symbol` differ by a constant. A constant's is 0.
  struct Value {
    Time ready{};
    uint32_t symbol = 0;
    uint32_t exact = 0;
    Slot pointsTo = 0;       // an array of the thread's own
    Slot takenFrom = 0;      // likewise
    bool isProduct = false;  // which a sum can take in, as one instruction
    bool isLoaded = false;
  };

  uint32_t fresh() { return uint32_t(mix(++serial_)) | 1; }
  static uint32_t hash(uint32_t a, uint32_t b) {
    return uint32_t((uint64_t(a) << 32 | b) * 0x9e3779b97f4a7c15 >> 29) + a;
  }

  // Whether this was computed not long ago, so that nvcc would keep it in a register.
  bool isKnown(uint32_t key) { return std::exchange(known_[key % known_.size()], key) == key; }

  Time begin(Time time) {
    time.awaits(floor_);
    latest_.awaits(time);
    return time;
  }

  void endStretch(int wait) { latest_ = floor_ = latest_.after(wait); }

  void charge(const Cost& cost) {
    work_.instructions += cost.instructions;
    work_.doubles += cost.doubles;
    work_.specials += cost.specials;
    site_->counts.instructions += cost.instructions;
    site_->counts.doubles += cost.doubles;
  }

  void take(const Action& action) {
    site_ = action.site;
    Value& address = slots_[kFirstInteger];
    switch (action.kind) {
      case Action::kRun:
        for (size_t i = action.number; i < action.path->instructions.size(); ++i)
          run(*action.path->instructions[i]);
        return;
      case Action::kEnter:
        return loops_.push_back({action.number, std::exchange(pragma_, -1), std::exchange(isUnsigned_, false),
                                 work_.instructions});
      case Action::kTurn:
        return beginTurn();
      case Action::kLeave:
        return leaveLoop();
      case Action::kPragma:
        pragma_ = action.number;
        return;
      case Action::kLoadGlobal:
      case Action::kLoadShared:
        return load(action, address);
      case Action::kLoadAgain:
        loaded_ = {latestLoad_, hash(address.exact, 1), hash(address.exact, 1)};
        loaded_.isLoaded = hasLoaded_ = true;
        return;
      case Action::kAtomic:
        site_->addressIsLoaded |= address.isLoaded;
        [[fallthrough]];
      case Action::kWarpCall:
        return call(action);
      case Action::kStoreGlobal:
      case Action::kStoreShared:
        lastStore_ = &stores_[action.kind == Action::kStoreShared];
        return lastStore_->awaits(begin(address.ready));
      case Action::kBarrier:
        if (!loops_.empty()) loops_.back().isSimple = false;
        return endStretch(kBarrierLatency);
      case Action::kCopyStart:
        return copies_.push_back(loaded_.ready);
      case Action::kCopyEnd:
        if (copies_.empty()) return;
        floor_ = begin(copies_.front());
        return copies_.pop_front();
    }
  }

  // A load cannot pass a store that may be to the same place.
  void load(const Action& action, const Value& address) {
    const bool isShared = action.kind == Action::kLoadShared;
    Time start = address.ready;
    if (isShared || !(isRestricted_ || site_->call->builtIn.find("__ldg") != std::string::npos))
      start.awaits(stores_[isShared]);
    start.awaits(guardOf(*site_->call));
    const int words = loops_.empty() ? kMostWordsInFlight : loops_.back().wordsInFlight(work_.instructions);
    if (!isShared)
      start.awaits(
          inFlight_[(wordsLoaded_ + action.words - 1 + kMostWordsInFlight - words) % kMostWordsInFlight]);
    loaded_ = {begin(start).after(action.number)};
    loaded_.symbol = loaded_.exact = fresh();
    loaded_.isLoaded = hasLoaded_ = true;
    if (isShared) return;
    latestLoad_ = loaded_.ready;
    for (int word = 0; word < action.words; ++word)
      inFlight_[wordsLoaded_++ % kMostWordsInFlight] = loaded_.ready;
  }

  // An atomic or a shuffle: a call into the emulator, with its result in registers.
  void call(const Action& action) {
    Time start = action.kind == Action::kAtomic ? loaded_.ready : Time{};
    for (Slot slot = kFirstInteger; slot < kFirstInteger + 3; ++slot) start.awaits(slots_[slot].ready);
    start.awaits(guardOf(*site_->call));
    Value result{begin(start).after(action.number)};
    result.symbol = result.exact = fresh();
    slots_[Decoder::kResult] = slots_[kFirstInteger + 1] = slots_[kFirstInteger + 2] = result;
    if (action.kind == Action::kAtomic) stores_[0].awaits(begin(start));
  }

  void beginTurn() {
    OpenLoop& loop = loops_.back();
    const int lastBody = loop.beginTurn(work_.instructions);
    if (lastBody == 0) return;
    site_->counts.skippedTurns += int(loop.pragma > 16 && lastBody == 1);
    charge({3});
    endStretch(kBranchLatency);
  }

  void leaveLoop() {
    const bool wasFolded = loops_.back().isFolded();
    loops_.pop_back();
    if (wasFolded) return;
    if (!loops_.empty()) loops_.back().isSimple = false;
    charge({8});  // to count its turns, and choose among its bodies
    endStretch(kBranchLatency);
  }

  // A counter is a constant only where its loop has been laid out whole.
  bool foldsConstants() const { return loops_.empty() || loops_.back().isFolded(); }

  Time guardOf(const Instruction& each) const { return guarded_.holds(each.address) ? guard_ : Time{}; }

  // Inside a loop, nvcc turns a short `if` into predicates, which hold up nothing else.
  void branch(const Instruction& each) {
    const Value& condition = slots_[each.inputs[0]];
    if (each.inputs[0] == kZero) return;
    if (each.leavesLoop && !loops_.empty()) {
      if (loops_.back().isCountedBy(condition.symbol)) return;
      floor_ = begin(condition.ready.after(kBranchLatency));
      return charge({1});
    }
    if ((condition.symbol == 0 && foldsConstants()) || isKnown(hash(condition.exact, 2))) return;
    charge({loops_.empty() ? 2.0F : 1.5F});
    guard_ = begin(condition.ready.after(loops_.empty() ? 0 : 8));
    guarded_ = {each.address, each.target - 1};
    if (loops_.empty()) floor_ = guard_.after(kBranchLatency);
  }

  void access(const Instruction& each) {
    const Value &base = slots_[each.inputs[0]], &index = slots_[each.inputs[1]];
    const Slot array = std::max(base.pointsTo, index.pointsTo);
    if (each.kind == Instruction::kStore) {
      const Value& value = slots_[each.inputs[2]];
      // The entries of an array are not told apart, so adding to each must not look like one chain.
      if (array != 0 && value.takenFrom != array) slots_[array] = value;
      if (array == 0) lastStore_->awaits(begin(value.ready));
      return;
    }
    Value value = loaded_;
    if (array != 0) {
      value = {slots_[array].ready, fresh(), fresh(), 0, array, false, slots_[array].isLoaded};
    } else if (!hasLoaded_) {  // an argument of the kernel, threadIdx, or a literal
      value = {index.ready, hash(each.name, index.symbol) | 1, hash(each.name, index.exact)};
    }
    slots_[each.output] = value;
  }

  void run(const Instruction& each) {
    if (each.kind >= Instruction::kCall) hasLoaded_ = false;
    if (each.kind == Instruction::kMove) {
      Value& moved = slots_[each.output] = slots_[each.inputs[0]];
      if (each.name != 0) moved.exact = hash(moved.exact, each.name);
      slots_[kZero] = {};
    } else if (each.kind == Instruction::kStackAddress) {
      slots_[each.output] = {{}, 0, each.inputs[0], each.inputs[0]};
    } else if (each.kind == Instruction::kLoad || each.kind == Instruction::kStore) {
      access(each);
    } else if (each.kind == Instruction::kUnsignedStep || each.kind == Instruction::kRestricted) {
      (each.kind == Instruction::kRestricted ? isRestricted_ : isUnsigned_) = true;
    } else if (each.kind == Instruction::kBranch) {
      branch(each);
    } else if (each.kind <= Instruction::kOther || each.cost.instructions > 0) {
      compute(each);
    }
  }

  void compute(const Instruction& each) {
    const Value &a = slots_[each.inputs[0]], &b = slots_[each.inputs[1]], &c = slots_[each.inputs[2]];
    const bool isSum = each.kind == Instruction::kSum || each.kind == Instruction::kDifference;
    const bool isProduct = each.kind == Instruction::kProduct || each.kind == Instruction::kFloatProduct;
    const bool isConstant = (a.symbol | b.symbol | c.symbol) == 0;
    Value result{a.ready, 0, hash(hash(a.exact, b.exact), hash(c.exact, each.name + each.kind))};
    result.ready.awaits(b.ready);
    result.ready.awaits(c.ready);
    result.pointsTo = isSum ? std::max(a.pointsTo, b.pointsTo) : 0;
    result.takenFrom = std::max({a.takenFrom, b.takenFrom, c.takenFrom});
    result.isLoaded = a.isLoaded || b.isLoaded || c.isLoaded;
    if (isSum || each.kind == Instruction::kComparison) {
      result.symbol = each.kind == Instruction::kSum ? a.symbol + b.symbol : a.symbol - b.symbol;
    } else if (!isConstant) {
      result.symbol =
          (each.kind == Instruction::kProduct ? hash(hash(a.symbol, b.symbol), each.name) : result.exact) | 1;
    }

    // nvcc has no instruction for a constant, for an offset, which the load takes in, or for an index that
    // moves by a constant from turn to turn. A comparison is paid for with the branch that needs it.
    const bool isIndex = isSum || each.kind == Instruction::kProduct;
    const bool isFree = (isConstant && (isIndex || foldsConstants())) ||
                        (isSum && (a.symbol == 0 || b.symbol == 0)) ||
                        isKnown(isIndex ? hash(result.symbol, uint32_t(each.address)) : result.exact);
    if (!isFree) {
      Cost cost = each.cost;
      if (cost.specials == kIntegerDivision.specials && each.kind == Instruction::kOther && b.symbol == 0 &&
          foldsConstants())
        cost = {3, 0, 0, 12};  // by a constant
      if ((isSum || each.kind == Instruction::kFloatSum) && (a.isProduct || b.isProduct)) cost = {};
      if (each.kind == Instruction::kComparison) cost.instructions = std::max(cost.instructions - 1, 0.0F);
      charge(cost);
      if (each.kind == Instruction::kFloatProduct || each.inputs[2] < kFlags || each.inputs[2] > kZero)
        work_.multiplies += 1;
      result.ready.awaits(guardOf(each));
      result.ready = begin(result.ready);
      result.ready.cycles += cost.latency;
      result.isProduct = isProduct;
      if (cost.branches) floor_ = begin(result.ready);
    }
    if (each.kind == Instruction::kCall) {  // sincos has two results, in memory
      for (const Slot slot : {slots_[kFirstInteger].pointsTo, slots_[kFirstInteger + 1].pointsTo}) {
        if (slot != 0) slots_[slot] = result;
      }
    }
    slots_[each.output] = result;
  }

  Work& work_;
  Site* site_ = nullptr;
  std::array<Value, kSlots> slots_;
  std::array<uint32_t, 509> known_{};
  uint64_t serial_ = 0;

  Time floor_;          // nothing can begin before this
  Time latest_;         // the last to begin so far
  Loop guarded_{1, 0};  // the body of the last `if`
  Time guard_;
  std::vector<OpenLoop> loops_;
  int pragma_ = -1;  // these two are for the next loop
  bool isUnsigned_ = false;
  bool isRestricted_ = false;

  Value loaded_;
  bool hasLoaded_ = false;  // whether the next read of memory is of that
  Time latestLoad_;
  std::array<Time, kMostWordsInFlight> inFlight_;
  size_t wordsLoaded_ = 0;
  std::array<Time, 2> stores_;  // the last to global memory, and to shared
  Time* lastStore_ = stores_.data();
  std::deque<Time> copies_;
};

}  // namespace mlp::analysis
