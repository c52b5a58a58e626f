#include "server/rpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>

#include "proto/wire.h"

namespace siglane::server {
namespace {

using google::protobuf::FileDescriptor;
using wire::BytesTag;

enum Question : uint32_t {
  kFileByName = BytesTag(3),
  kFileWithSymbol = BytesTag(4),
  kFileWithExtension = BytesTag(5),
  kExtensionsOfType = BytesTag(6),
  kListServices = BytesTag(7),
};

enum ResponseField : uint32_t {
  kOriginalRequest = 2,
  kFilesReply = 4,
  kExtensionsReply = 5,
  kServicesReply = 6,
  kErrorReply = 7,
};

std::string BytesField(uint32_t number, std::string_view bytes) {
  return wire::BytesHeader(number, bytes.size()).append(bytes);
}

std::string ErrorReply(absl::StatusCode code, std::string_view message) {
  std::string error;
  wire::AppendVarint(wire::VarintTag(1), error);
  wire::AppendVarint(static_cast<uint64_t>(code), error);
  return BytesField(kErrorReply, error + BytesField(2, message));
}

// The file, and then all that it imports.
std::string FilesReply(const FileDescriptor* first) {
  if (first == nullptr)
    return ErrorReply(absl::StatusCode::kNotFound, "not found");
  std::string described;
  std::vector<const FileDescriptor*> files = {first};
  for (size_t next = 0; next < files.size(); ++next) {
    const FileDescriptor& file = *files[next];
    google::protobuf::FileDescriptorProto proto;
    file.CopyTo(&proto);
    described += BytesField(1, proto.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (std::ranges::count(files, file.dependency(i)) == 0) {
        files.push_back(file.dependency(i));
      }
    }
  }
  return BytesField(kFilesReply, described);
}

// No file here declares an extension.
std::string ReplyTo(const std::vector<std::string>& services,
                    const wire::Field& question) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  const std::string name(question.bytes);
  switch (question.tag) {
    case kFileByName:
      return FilesReply(pool.FindFileByName(name));
    case kFileWithSymbol:
      return FilesReply(pool.FindFileContainingSymbol(name));
    case kFileWithExtension:
      return FilesReply(nullptr);
    case kExtensionsOfType:
      return pool.FindMessageTypeByName(name) == nullptr
                 ? FilesReply(nullptr)
                 : BytesField(kExtensionsReply, BytesField(1, name));
    case kListServices: {
      std::string list;
      for (const std::string& service : services) {
        list += BytesField(1, BytesField(1, service));
      }
      return BytesField(kServicesReply, list);
    }
    default:
      return ErrorReply(absl::StatusCode::kUnimplemented, "unknown question");
  }
}

}  // namespace

absl::StatusOr<std::string> Reflect(const std::vector<std::string>& services,
                                    std::string_view request) {
  wire::Field question;
  wire::Reader reader(request);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag >= kFileByName && field.tag <= kListServices)
      question = field;
  }
  if (!reader.ok()) {
    return absl::InvalidArgumentError(
        "the request is not a ServerReflectionRequest");
  }
  return BytesField(kOriginalRequest, request) + ReplyTo(services, question);
}

}  // namespace siglane::server
