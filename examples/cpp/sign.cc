// Signs a message with a call that waits, and writes the signature in DER.
//
//   cmake -B build && cmake --build build
//   build/sign KEY_ID MESSAGE > signature

#include <siglane/client.h>

#include <iostream>
#include <string_view>

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "give a key's id and a message\n";
    return 1;
  }
  siglane::Client client;  // Reads $SIGLANE_SERVER.
  siglane_sign_item item{};
  item.key_id = argv[1];
  item.input = siglane::BytesOf(std::string_view(argv[2]));
  item.flags = SIGLANE_MESSAGE;
  const siglane::Client::Result result = client.Call(item);
  if (result->status != SIGLANE_OK) {
    std::cerr << result->error << '\n';
    return 1;
  }
  std::cout << siglane::ViewOf(result->output);
} catch (const siglane::ClientError& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
