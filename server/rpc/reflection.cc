#include "server/rpc/reflection.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>

#include "base/errors.h"
#include "proto/wire.h"

namespace siglane::server {
namespace {

using google::protobuf::FileDescriptor;
using wire::BytesTag;
using wire::Writer;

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

void AddError(absl::StatusCode code, const char* message, Writer& response) {
  Writer error(response, kErrorReply);
  error.add_int32(1, static_cast<int>(code));
  error.add_string(2, message);
}

// The file, and then all that it imports.
void AddFiles(const FileDescriptor* first, Writer& response) {
  if (first == nullptr) {
    return AddError(absl::StatusCode::kNotFound, "not found", response);
  }
  Writer reply(response, kFilesReply);
  std::vector<const FileDescriptor*> files = {first};
  for (size_t next = 0; next < files.size(); ++next) {
    const FileDescriptor& file = *files[next];
    google::protobuf::FileDescriptorProto proto;
    file.CopyTo(&proto);
    reply.add_bytes(1, proto.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (std::ranges::count(files, file.dependency(i)) == 0) {
        files.push_back(file.dependency(i));
      }
    }
  }
}

// No file here declares an extension.
void AddReply(const std::vector<std::string>& services,
              const wire::Field& question, Writer& response) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  const std::string name(question.bytes);
  switch (question.tag) {
    case kFileByName:
      return AddFiles(pool.FindFileByName(name), response);
    case kFileWithSymbol:
      return AddFiles(pool.FindFileContainingSymbol(name), response);
    case kFileWithExtension:
      return AddFiles(nullptr, response);
    case kExtensionsOfType:
      if (!pool.FindMessageTypeByName(name)) return AddFiles(nullptr, response);
      return Writer(response, kExtensionsReply).add_string(1, name);
    case kListServices: {
      Writer list(response, kServicesReply);
      for (const auto& service : services)
        Writer(list, 1).add_string(1, service);
      return;
    }
    default:
      AddError(absl::StatusCode::kUnimplemented, "unknown question", response);
  }
}

absl::StatusOr<std::string> Reflect(const std::vector<std::string>& services,
                                    std::string_view request) {
  wire::Field question;
  wire::Reader reader(request);
  for (wire::Field field; reader.Next(field);) {
    if (field.tag >= kFileByName && field.tag <= kListServices)
      question = field;
  }
  if (!reader.ok()) {
    return Invalid("the request is not a ServerReflectionRequest");
  }
  std::string answer;
  Writer response(answer);
  response.add_message(kOriginalRequest, request);
  AddReply(services, question, response);
  return answer;
}

}  // namespace

std::vector<Service> WithReflection(std::vector<Service> services) {
  std::vector<std::string> names(services.size());
  std::ranges::transform(services, names.begin(), &Service::name);
  const Method info{"ServerReflectionInfo", std::bind_front(Reflect, names)};
  services.push_back({"grpc.reflection.v1.ServerReflection", {info}});
  services.push_back({"grpc.reflection.v1alpha.ServerReflection", {info}});
  return services;
}

}  // namespace siglane::server
