#include "gateway/routes/flow.h"

#include "gateway/messages/message.h"

namespace siglane::gateway {

void Flow::OnAnswer(uint32_t number, const PathService::Answer& answer) {
  const uint32_t index = number - first_number_;
  if (index >= waiting_.size()) return;  // It was abandoned.
  Waiting& route = waiting_[index];
  route.answered = true;
  route.stale = answer.stale;
  route.verdict = answer.verdict;
  route.signed_path = AsChars(answer.signed_path);
}

void Flow::PopFirst() {
  const Waiting& route = waiting_.front();
  output_ += route.following;
  waiting_bytes_ -= SizeOf(route.attributes) +
                    (waiting_.size() > 1 ? route.following.size() : 0);
  revisits_ -= route.revisit ? 1 : 0;
  waiting_.pop_front();
  ++first_number_;
}

void Flow::ReleaseAnswered() {
  while (can_release()) {
    if (waiting_.size() > 8) Prefetch(waiting_[8].prefix);
    Release(waiting_.front(), output_);
    PopFirst();
  }
}

void Flow::Advance() {
  ReleaseAnswered();
  // Most may need nothing, and other sessions must have their turns.
  for (size_t i = 0;
       i < kMaxRevisits && has_room_to_revisit() && has_revisits(); ++i)
    RevisitOne();
  ReleaseAnswered();
}

void Flow::Abandon() {
  abandoned_ = true;
  while (!waiting_.empty()) PopFirst();
}

void Flow::KeepAlive() {
  if (!std::exchange(sent_lately_, false) && !waiting_.empty() &&
      output().empty()) {
    AppendHeader(kKeepalive, 0, output_);
  }
}

void Flow::Consume(size_t size) {
  sent_lately_ = true;
  sent_ += size;
  if (sent_ >= output_.size() / 2) output_.erase(0, std::exchange(sent_, 0));
}

}  // namespace siglane::gateway
