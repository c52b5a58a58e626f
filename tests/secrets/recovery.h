// Has the real server sign, and works out its nonces from the private key.

#pragma once

#include <string>
#include <vector>

#include "tests/crypto/oracle.h"
#include "tests/end_to_end/signature_client.h"

namespace siglane::test {

inline Number NumberAt(const std::string& bytes, size_t offset = 0) {
  return kP256.Read(AsBytes(bytes).data() + offset);
}

// One batch, of NumberedDigest(first) and on. `key` is the server's key "a".
inline std::vector<Number> RecoverNonces(const RunningServer& server,
                                         const OpenSslKey& key, size_t first,
                                         size_t count) {
  v1::SignBatchRequest request = SignRequest(0);
  request.set_encoding(v1::ENCODING_RAW);
  for (size_t i = 0; i < count; ++i) {
    request.add_items()->set_digest(NumberedDigest(first + i));
  }
  const v1::SignBatchResponse response = SignatureClient(server).Sign(request);
  const Number d = NumberAt(key.Scalar());
  std::vector<Number> nonces;
  for (int i = 0; i < response.results_size(); ++i) {
    const std::string& signature = response.results(i).signature();
    const Number r = NumberAt(signature);
    const Number e = NumberAt(request.items(i).digest());
    nonces.push_back(kModN.Divide(kModN.Add(e, kModN.Multiply(r, d)),
                                  NumberAt(signature, kP256.bytes())));
    if (i == 0) {
      EXPECT_EQ(kModN.Add(TimesG(nonces[0]).x(), {}), r);
    }
  }
  EXPECT_EQ(nonces.size(), count);
  return nonces;
}

}  // namespace siglane::test
