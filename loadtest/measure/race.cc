#include "loadtest/measure/race.h"

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace siglane::loadtest {
namespace {

constexpr double kShortestTurn = 0.004;
// The others lengthen their turns to match a long one, up to this.
constexpr double kLongestMatchedTurn = 0.02;

absl::StatusOr<double> TimeTurn(Race::Entry& entry, size_t steps) {
  Contender& contender = *entry.contender;
  contender.Prepare(steps * contender.shape().items_per_step);
  RETURN_IF_ERROR(About(entry.name, contender.status()));
  const double start = ClockSeconds(CLOCK_THREAD_CPUTIME_ID);
  for (size_t i = 0; i < steps; ++i) contender.Step();
  const double seconds = ClockSeconds(CLOCK_THREAD_CPUTIME_ID) - start;
  contender.Check();
  RETURN_IF_ERROR(About(entry.name, contender.status()));
  return seconds;
}

}  // namespace

double ClockSeconds(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

void Race::Add(std::string name, std::unique_ptr<Contender> contender) {
  entries_.push_back({std::move(name), std::move(contender)});
}

absl::Status Race::Start() {
  double turn = kShortestTurn;
  for (Entry& entry : entries_) {
    const Contender::Shape& shape = entry.contender->shape();
    const size_t most =
        std::max<size_t>(1, shape.max_turn / shape.items_per_step);
    const size_t least =
        std::clamp<size_t>(shape.min_turn / shape.items_per_step, 1, most);
    // The first turn pays for page faults and lazy initialisation.
    ASSIGN_OR_RETURN(double seconds, TimeTurn(entry, 1));
    size_t steps = 1;
    for (;; steps = std::min(2 * steps, most)) {
      ASSIGN_OR_RETURN(seconds, TimeTurn(entry, steps));
      if (seconds > turn / 8 || steps == most) break;
    }
    const double step = std::max(seconds / steps, 1e-9);
    entry.steps_per_turn = std::clamp<size_t>(turn / step, least, most);
    turn = std::clamp(step * entry.steps_per_turn, turn, kLongestMatchedTurn);
  }
  for (Entry& entry : entries_) entry.contender->Begin();
  return absl::OkStatus();
}

absl::Status Race::Round() {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    ASSIGN_OR_RETURN(const double seconds,
                     TimeTurn(*entry, entry->steps_per_turn));
    entry->seconds += seconds;
    entry->items +=
        entry->steps_per_turn * entry->contender->shape().items_per_step;
  }
  return absl::OkStatus();
}

}  // namespace siglane::loadtest
