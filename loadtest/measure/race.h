// Times several implementations in alternating turns of a few milliseconds, so
// that a machine whose speed drifts slows them all alike.

#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace siglane::loadtest {

// Zero if the clock cannot be read.
double ClockSeconds(clockid_t clock);

class Contender {
 public:
  struct Shape {
    size_t items_per_step = 1;
    // Bounds on the items in a turn, which is always at least one step.
    size_t min_turn = 0;
    size_t max_turn = SIZE_MAX;
  };

  explicit Contender(const Shape& shape) : shape_(shape) {}
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  const Shape& shape() const { return shape_; }
  // Its first failure, which ends the race.
  const absl::Status& status() const { return status_; }

  // Once, between the warm-up and the turns that count.
  virtual void Begin() {}

  // A turn is Prepare, the steps and Check. Only the steps are timed.
  virtual void Prepare(size_t /*items*/) {}
  virtual void Step() = 0;
  virtual void Check() {}

  // The CPU time that other threads have spent on its behalf since Begin.
  virtual double BackgroundSeconds() const { return 0; }

 protected:
  void Expect(bool holds, const char* failure) {
    if (!holds) status_.Update(absl::InternalError(failure));
  }
  void Expect(const absl::Status& outcome) { status_.Update(outcome); }

 private:
  Shape shape_;
  absl::Status status_;
};

class Race {
 public:
  struct Entry {
    double SecondsPerItem() const {
      return (seconds + contender->BackgroundSeconds()) / items;
    }

    std::string name;
    std::unique_ptr<Contender> contender;
    size_t steps_per_turn = 1;
    uint64_t items = 0;
    double seconds = 0;  // Of the calling thread's CPU time.
  };

  void Add(std::string name, std::unique_ptr<Contender> contender);

  // Warms each contender up, and finds the length of its turn.
  absl::Status Start();
  // Gives each a turn. The first added goes last, so that it ends the race
  // having used what its background threads made.
  absl::Status Round();

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace siglane::loadtest
