/* The Siglane client library.
 *
 * A client takes items one at a time and sends them in batches: an item leaves
 * at once if no call of its kind is in flight, and otherwise with the next one.
 * It starts no thread and raises no signal. Any number of threads may share a
 * client, and a child may go on using it after fork.
 *
 * The structures that you fill in never change. Those that the library hands
 * out may gain members at the end, and each enumeration may gain values. */

#ifndef SIGLANE_SIGLANE_H_
#define SIGLANE_SIGLANE_H_

#include <stddef.h>
#include <stdint.h>

#define SIGLANE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Whether there is an answer. It is never a judgement of a signature. */
typedef int32_t siglane_status;
enum {
  SIGLANE_OK = 0,
  SIGLANE_FULL = 1,           /* Collect some results, then submit again. */
  SIGLANE_BAD_INPUT = 2,      /* A wrong option, item or session. */
  SIGLANE_BAD_PUBLIC_KEY = 3, /* Unreadable, or not one of the curve. */
  SIGLANE_NO_SUCH_KEY = 4,
  SIGLANE_DENIED = 5,
  SIGLANE_UNAVAILABLE = 6, /* No server could take the item. */
  SIGLANE_TIMED_OUT = 7,   /* A server took it, and did not answer. */
  SIGLANE_REFUSED = 8,     /* For any other reason. */
  SIGLANE_BAD_RESPONSE = 9,
  SIGLANE_FORKED = 10, /* Submitted before fork: the parent gets the answer. */
  SIGLANE_NO_RESOURCES = 11 /* Out of memory or descriptors. */
};

typedef int32_t siglane_verdict;
enum {
  SIGLANE_NO_VERDICT = 0, /* Always, unless the status is SIGLANE_OK. */
  SIGLANE_VALID = 1,      /* Only this means that a signature or route holds. */
  SIGLANE_INVALID = 2,
  SIGLANE_MALFORMED = 3, /* The signature's encoding, or the route. */
  SIGLANE_UNSIGNED = 4,  /* Treat, or send, as an ordinary BGP route. */
  SIGLANE_SIGNED = 5     /* The route was extended. */
};

/* Hashes. */
enum {
  SIGLANE_SHA256 = 0, /* The default, which on SM2 is SM3. */
  SIGLANE_SHA384 = 2,
  SIGLANE_SHA512 = 3,
  SIGLANE_SHA224 = 4,
  SIGLANE_SM3 = 5
};

/* Curves. */
enum {
  SIGLANE_P256 = 1,
  SIGLANE_X25519 = 2,
  SIGLANE_P384 = 3,
  SIGLANE_P521 = 4,
  SIGLANE_SM2 = 5,
  SIGLANE_BINARY = 6 /* Goes with a name in `binary_curve`. */
};

/* The purposes of stored keys, and the states of their versions. */
enum { SIGLANE_FOR_SIGNING = 1, SIGLANE_FOR_AGREEMENT = 2 };
enum { SIGLANE_CURRENT = 1, SIGLANE_NEXT = 2, SIGLANE_RETIRED = 3 };

/* Flags. One that does not belong to the item is SIGLANE_BAD_INPUT. */
enum {
  /* To verify or sign. */
  SIGLANE_MESSAGE = 1 << 0, /* The input is a message, not its digest. */
  SIGLANE_RAW = 1 << 1,     /* The signature is r then s, not DER. */
  SIGLANE_LOW_S = 1 << 2,   /* Require, or make, s <= n/2. */
  /* To validate a route. */
  SIGLANE_INTERNAL_PEER = 1 << 3,
  SIGLANE_ALLOW_ZERO_PCOUNT = 1 << 4,
  SIGLANE_PEER_IN_CONFEDERATION = 1 << 5,
  /* To sign a route. A prefix that a member of our confederation originated
   * leaves it with both SIGLANE_ORIGINATE and SIGLANE_LEAVING_CONFEDERATION. */
  SIGLANE_ORIGINATE = 1 << 6,
  SIGLANE_ZERO_PCOUNT = 1 << 7,
  SIGLANE_WITHIN_CONFEDERATION = 1 << 8,
  SIGLANE_LEAVING_CONFEDERATION = 1 << 9
};

typedef struct siglane_bytes {
  const void* data;
  size_t size;
} siglane_bytes;

/* Items. Zero is every member's default. The library copies what it needs. */

typedef struct siglane_verify_item {
  siglane_bytes public_key; /* DER SubjectPublicKeyInfo, or a bare point. */
  siglane_bytes input;
  siglane_bytes signature;
  uint32_t hash;
  uint32_t flags;
} siglane_verify_item;

typedef struct siglane_sign_item {
  const char* key_id;
  siglane_bytes input;
  uint32_t hash;
  uint32_t flags;
} siglane_sign_item;

typedef struct siglane_derive_item {
  const char* key_id; /* NULL for a fresh key on `ephemeral_curve`. */
  /* DER SubjectPublicKeyInfo, a bare point, or X25519's 32 bytes. */
  siglane_bytes peer_public_key;
  uint32_t ephemeral_curve;
  uint32_t flags;
} siglane_derive_item;

typedef struct siglane_route {
  uint32_t afi;
  uint32_t safi;
  siglane_bytes nlri;        /* The length in bits, then the prefix's octets. */
  siglane_bytes bgpsec_path; /* The attribute's value. */
} siglane_route;

typedef struct siglane_validate_route_item {
  siglane_route route;
  uint32_t local_as;
  uint32_t peer_as;          /* 0 with SIGLANE_INTERNAL_PEER. */
  uint32_t confederation_id; /* 0 outside a confederation. */
  uint32_t flags;
} siglane_validate_route_item;

typedef struct siglane_sign_route_item {
  const char* key_id;
  siglane_route route;
  uint32_t local_as;
  uint32_t target_as;
  uint32_t pcount; /* 0 stands for 1, unless with SIGLANE_ZERO_PCOUNT. */
  uint32_t flags;
} siglane_sign_route_item;

/* What an item may need besides, for the functions that end in _with. The
 * others have all zeros here. An item ignores the members that are not for its
 * kind. */
typedef struct siglane_context {
  /* To verify: the curve of the public key, 0 standing for P-256. A key of any
   * other curve is SIGLANE_BAD_PUBLIC_KEY. */
  uint32_t curve;
  /* To verify, or derive with a fresh key, on SIGLANE_BINARY: a SEC name such
   * as "sect163k1", or one that the server's operator has defined. */
  const char* binary_curve;
  /* To verify or sign on SM2: the signer's identity, which may be empty. NULL
   * data stands for "1234567812345678". */
  siglane_bytes sm2_id;
  /* To use a stored key: which version, if not the current one. No other ever
   * answers for it: that is SIGLANE_NO_SUCH_KEY. */
  siglane_bytes key_ski;
} siglane_context;

/* What came of one item. Members that do not apply are zero. */
typedef struct siglane_result {
  void* tag; /* As it was submitted. */
  siglane_status status;
  siglane_verdict verdict;
  const char* error; /* One line for a person; empty with SIGLANE_OK. */
  /* The signature, the shared secret or the extended BGPsec_PATH. The library
   * wipes its copies of a secret. */
  siglane_bytes output;
  siglane_bytes public_key; /* Of an ephemeral key, as in a TLS key share. */
  siglane_bytes ski;        /* Of the stored key that signed or derived. */
  uint64_t key_set_id;      /* Of the router keys that judged a route. */
  uint32_t reason;          /* A route's PathReason, from bgpsec.proto. */
  uint32_t hop;             /* Where it failed, 1 being the origin. */
  uint32_t asn;             /* That hop's AS. */
} siglane_result;

typedef struct siglane_key {
  const char* id;
  uint32_t curve;
  uint32_t purpose;
  siglane_bytes public_key; /* DER SubjectPublicKeyInfo. */
  siglane_bytes ski;
  const uint32_t* bound_asns; /* The only ASes whose routes it signs, if any. */
  size_t bound_asn_count;
  uint32_t paths_only;      /* Not 0 if it signs routes, and no digests. */
  const char* binary_curve; /* Empty unless the curve is SIGLANE_BINARY. */
  uint32_t state;
  uint32_t usable; /* Not 0 if the caller may sign or derive with it. */
  siglane_bytes certificate; /* DER, if there is one and the id was named. */
} siglane_key;

typedef struct siglane_router_key_id {
  uint32_t asn;
  uint8_t ski[20];
} siglane_router_key_id;

typedef struct siglane_client siglane_client;

/* Why this thread's last call that returned a status other than SIGLANE_OK did
 * so: one line, which lasts until the next such call. */
SIGLANE_API const char* siglane_last_error(void);

/* `options` is NULL, or holds names and values in turn and then NULL. A NULL or
 * empty value leaves the default, and an unknown name is an error.
 *
 *   server            Addresses, host:port or unix:PATH, separated by commas
 *                     ($SIGLANE_SERVER, else the user's own socket)
 *   server-ca         PEM file of the authorities to trust ($SIGLANE_SERVER_CA)
 *   server-name       The name in the certificate ($SIGLANE_SERVER_NAME)
 *   client-cert       PEM file, for mutual TLS ($SIGLANE_CLIENT_CERT)
 *   client-key        Its key ($SIGLANE_CLIENT_KEY)
 *   timeout-ms        For an item, with its retries (30000)
 *   wait-for-restart  "no" fails items as soon as no server can be reached.
 *                     "yes" does so only until one has first answered, and
 *                     "always" never does (yes)
 *   max-items         Submitted and not yet collected (65536)
 *   max-bytes         Of those items' requests (67108864)
 *
 * Any of the four TLS options turns TLS on, for TCP. Their files are read now,
 * but nothing is connected before the first item. */
SIGLANE_API siglane_status siglane_client_new(const char* const* options,
                                              siglane_client** client);
/* Drops whatever is pending. No other thread may be using the client. */
SIGLANE_API void siglane_client_free(siglane_client* client);

/* For an event loop. None of these blocks. An item that is accepted, with
 * SIGLANE_OK, has exactly one result, in no particular order. */

SIGLANE_API siglane_status siglane_submit_verify(
    siglane_client* client, const siglane_verify_item* item, void* tag);
SIGLANE_API siglane_status siglane_submit_sign(siglane_client* client,
                                               const siglane_sign_item* item,
                                               void* tag);
SIGLANE_API siglane_status siglane_submit_derive(
    siglane_client* client, const siglane_derive_item* item, void* tag);
SIGLANE_API siglane_status siglane_submit_validate_route(
    siglane_client* client, const siglane_validate_route_item* item, void* tag);
SIGLANE_API siglane_status siglane_submit_sign_route(
    siglane_client* client, const siglane_sign_route_item* item, void* tag);

/* The same with a context, which may be NULL. */
SIGLANE_API siglane_status siglane_submit_verify_with(
    siglane_client* client, const siglane_verify_item* item,
    const siglane_context* context, void* tag);
SIGLANE_API siglane_status
siglane_submit_sign_with(siglane_client* client, const siglane_sign_item* item,
                         const siglane_context* context, void* tag);
SIGLANE_API siglane_status siglane_submit_derive_with(
    siglane_client* client, const siglane_derive_item* item,
    const siglane_context* context, void* tag);
SIGLANE_API siglane_status siglane_submit_sign_route_with(
    siglane_client* client, const siglane_sign_route_item* item,
    const siglane_context* context, void* tag);

/* Its result is the next change of the server's router keys, however long that
 * takes. `key_set_id` names the new set, and `output` is an array of the
 * siglane_router_key_id that have changed, or empty if any may have. Submit it
 * again after each result, and no change is missed. The first result, and the
 * first after a failure, is an empty one that comes at once. A failure is not
 * retried: submit it again after a pause. */
SIGLANE_API siglane_status
siglane_submit_watch_router_keys(siglane_client* client, void* tag);

/* Readable when siglane_next has work to do. Only poll it: never read or close
 * it. Its number stays the same, in a child too. -1 if none can be had. */
SIGLANE_API int siglane_fd(siglane_client* client);

/* Sends, receives and retries, and returns a result, or NULL if none is ready.
 * Call it until it returns NULL, from one thread at a time. A result lasts
 * until the next call. */
SIGLANE_API const siglane_result* siglane_next(siglane_client* client);

/* For threads that can wait. Each sets results[i], never to NULL, for every one
 * of `count` items. Threads that call at once share batches, and one that is
 * alone does all the work itself. Nothing is returned that might be mistaken
 * for a verdict: look at each result, and free it. */

SIGLANE_API void siglane_verify(siglane_client* client,
                                const siglane_verify_item* items, size_t count,
                                const siglane_result** results);
SIGLANE_API void siglane_sign(siglane_client* client,
                              const siglane_sign_item* items, size_t count,
                              const siglane_result** results);
SIGLANE_API void siglane_derive(siglane_client* client,
                                const siglane_derive_item* items, size_t count,
                                const siglane_result** results);
SIGLANE_API void siglane_validate_route(
    siglane_client* client, const siglane_validate_route_item* items,
    size_t count, const siglane_result** results);
SIGLANE_API void siglane_sign_route(siglane_client* client,
                                    const siglane_sign_route_item* items,
                                    size_t count,
                                    const siglane_result** results);

/* The same with one context for all the items, which may be NULL. */
SIGLANE_API void siglane_verify_with(siglane_client* client,
                                     const siglane_verify_item* items,
                                     size_t count,
                                     const siglane_context* context,
                                     const siglane_result** results);
SIGLANE_API void siglane_sign_with(siglane_client* client,
                                   const siglane_sign_item* items, size_t count,
                                   const siglane_context* context,
                                   const siglane_result** results);
SIGLANE_API void siglane_derive_with(siglane_client* client,
                                     const siglane_derive_item* items,
                                     size_t count,
                                     const siglane_context* context,
                                     const siglane_result** results);
SIGLANE_API void siglane_sign_route_with(siglane_client* client,
                                         const siglane_sign_route_item* items,
                                         size_t count,
                                         const siglane_context* context,
                                         const siglane_result** results);

/* Not for those of siglane_next. */
SIGLANE_API void siglane_result_free(const siglane_result* result);

/* Waits for the current version of each key that the caller may use or list.
 * The list ends with NULL. */
SIGLANE_API siglane_status siglane_list_keys(siglane_client* client,
                                             const siglane_key* const** keys);
/* The same for every version. A `key_id` that is neither NULL nor empty narrows
 * the list to that key, which may leave it empty, and adds the certificates. */
SIGLANE_API siglane_status
siglane_list_key_versions(siglane_client* client, const char* key_id,
                          const siglane_key* const** keys);
SIGLANE_API void siglane_keys_free(const siglane_key* const* keys);

/* Waits for one server's answer to a health check: SIGLANE_OK if it serves. */
SIGLANE_API siglane_status siglane_check_health(siglane_client* client);

#ifdef __cplusplus
}
#endif

#endif /* SIGLANE_SIGLANE_H_ */
