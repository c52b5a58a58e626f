/* Signs messages one at a time from an event loop, and verifies each signature
 * as it arrives. The library makes the batches.
 *
 *   cc sign_and_verify.c $(pkg-config --cflags --libs siglane)
 *   ./a.out KEY_ID
 */

#include <poll.h>
#include <siglane/siglane.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kJobs = 1000 };

struct job {
  char message[32];
  int is_signed;
};

static void Fail(const char* why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}

static void Check(siglane_status status) {
  if (status != SIGLANE_OK) Fail(siglane_last_error());
}

static siglane_bytes MessageOf(const struct job* job) {
  return (siglane_bytes){job->message, strlen(job->message)};
}

int main(int argc, char** argv) {
  if (argc != 2) Fail("give the id of one of the server's keys");
  siglane_client* client;
  Check(siglane_client_new(NULL, &client)); /* Reads $SIGLANE_SERVER. */

  const siglane_key* const* keys;
  Check(siglane_list_keys(client, &keys));
  const siglane_key* const* key = keys;
  while (*key != NULL && strcmp((*key)->id, argv[1]) != 0) ++key;
  if (*key == NULL) Fail("the server has no such key");

  static struct job jobs[kJobs];
  for (int i = 0; i < kJobs; ++i) {
    snprintf(jobs[i].message, sizeof(jobs[i].message), "message %d", i);
    const siglane_sign_item item = {.key_id = argv[1],
                                    .input = MessageOf(&jobs[i]),
                                    .flags = SIGLANE_MESSAGE};
    Check(siglane_submit_sign(client, &item, &jobs[i]));
  }

  struct pollfd event = {.fd = siglane_fd(client), .events = POLLIN};
  if (event.fd < 0) Fail(siglane_last_error());
  int valid = 0;
  while (valid < kJobs) {
    poll(&event, 1, -1);
    const siglane_result* result;
    while ((result = siglane_next(client)) != NULL) {
      if (result->status != SIGLANE_OK) Fail(result->error);
      struct job* job = result->tag;
      if (job->is_signed) {
        if (result->verdict != SIGLANE_VALID) Fail("a signature is not valid");
        ++valid;
        continue;
      }
      job->is_signed = 1;
      const siglane_verify_item item = {.public_key = (*key)->public_key,
                                        .input = MessageOf(job),
                                        .signature = result->output,
                                        .flags = SIGLANE_MESSAGE};
      Check(siglane_submit_verify(client, &item, job));
    }
  }

  printf("signed and verified %d messages\n", valid);
  siglane_keys_free(keys);
  siglane_client_free(client);
  return 0;
}
