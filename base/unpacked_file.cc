#include "base/unpacked_file.h"

#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>

#include <new>

#include "absl/types/span.h"
#include "base/compression.h"

namespace siglane {

// Of one stream.
class Decompressor {
 public:
  enum class State { kGoing, kEnded, kDamaged, kTooLarge };

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Takes what it uses off the front of both. `last` if nothing follows `in`.
  virtual State Step(std::string_view& in, absl::Span<char>& out,
                     bool last) = 0;

 protected:
  // The libraries' streams have the same members.
  template <class Stream, class Function>
  static int Run(Stream& stream, std::string_view& in, absl::Span<char>& out,
                 Function function) {
    using Pointer = decltype(stream.next_out);
    stream.next_in = reinterpret_cast<Pointer>(const_cast<char*>(in.data()));
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<Pointer>(out.data());
    stream.avail_out = out.size();
    const int code = function(&stream);
    in.remove_prefix(in.size() - stream.avail_in);
    out.remove_prefix(out.size() - stream.avail_out);
    return code;
  }
};

namespace {

class Gzip : public Decompressor {
 public:
  Gzip() {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipHeader) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~Gzip() override { inflateEnd(&stream_); }

  State Step(std::string_view& in, absl::Span<char>& out,
             bool /*last*/) override {
    const int code = Run(stream_, in, out, [](z_stream* stream) {
      return inflate(stream, Z_NO_FLUSH);
    });
    if (code == Z_STREAM_END) return State::kEnded;
    return code == Z_OK || code == Z_BUF_ERROR ? State::kGoing
                                               : State::kDamaged;
  }

 private:
  z_stream stream_{};
};

class Bzip2 : public Decompressor {
 public:
  Bzip2() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  State Step(std::string_view& in, absl::Span<char>& out,
             bool /*last*/) override {
    const int code = Run(stream_, in, out, BZ2_bzDecompress);
    if (code == BZ_STREAM_END) return State::kEnded;
    return code == BZ_OK ? State::kGoing : State::kDamaged;
  }

 private:
  bz_stream stream_{};
};

// Takes joined streams as one, since padding may lie between them.
class Xz : public Decompressor {
 public:
  Xz() {
    constexpr uint64_t kMaxMemory = uint64_t{256} << 20;
    if (lzma_stream_decoder(&stream_, kMaxMemory, LZMA_CONCATENATED) !=
        LZMA_OK) {
      throw std::bad_alloc();
    }
  }
  ~Xz() override { lzma_end(&stream_); }

  State Step(std::string_view& in, absl::Span<char>& out, bool last) override {
    const int code = Run(stream_, in, out, [last](lzma_stream* stream) {
      return lzma_code(stream, last ? LZMA_FINISH : LZMA_RUN);
    });
    if (code == LZMA_STREAM_END) return State::kEnded;
    if (code == LZMA_MEMLIMIT_ERROR) return State::kTooLarge;
    return code == LZMA_OK || code == LZMA_BUF_ERROR ? State::kGoing
                                                     : State::kDamaged;
  }

 private:
  lzma_stream stream_{};
};

std::unique_ptr<Decompressor> MakeDecompressor(std::string_view format) {
  if (format == "gzip") return std::make_unique<Gzip>();
  if (format == "bzip2") return std::make_unique<Bzip2>();
  if (format == "xz") return std::make_unique<Xz>();
  return nullptr;
}

}  // namespace

UnpackedFile::UnpackedFile(const std::string& name)
    : file_(name), status_(file_.status()), buffer_(size_t{64} << 10) {}

UnpackedFile::~UnpackedFile() = default;

bool UnpackedFile::ReadWouldWait() const {
  return gptr() == egptr() && packed_.empty() && file_.ReadWouldWait();
}

std::string_view UnpackedFile::ReadPiece() {
  // A terminal would wait again after its end of file.
  if (ended_) return {};
  const std::string_view piece = file_.Read();
  ended_ = piece.empty();
  bytes_read_ += piece.size();
  status_.Update(file_.status());
  return piece;
}

std::string_view UnpackedFile::Read() {
  using enum Decompressor::State;
  if (head_.empty()) {
    while (head_.size() < kCompressionHeadSize && !ended_) head_ += ReadPiece();
    packed_ = head_;
  }
  absl::Span<char> room = absl::MakeSpan(buffer_);
  const auto size = [&] { return buffer_.size() - room.size(); };
  while (size() == 0 && status_.ok()) {
    // A decompressor may hold output though it has taken all the input.
    if (decompressor_ != nullptr) {
      const auto state = decompressor_->Step(packed_, room, ended_);
      if (state == kEnded) {
        decompressor_.reset();
      } else if (state != kGoing) {
        status_ = absl::DataLossError(
            state == kDamaged ? "the compressed data is damaged"
                              : "the xz data needs over 256 MiB to decompress");
      } else if (size() == 0 && packed_.empty()) {
        if (ended_)
          status_ = absl::DataLossError("the compressed data is cut short");
        packed_ = ReadPiece();
      }
      continue;
    }
    if (packed_.empty()) packed_ = ReadPiece();
    if (packed_.empty()) break;
    decompressor_ = MakeDecompressor(CompressionOf(head_));
    if (decompressor_ == nullptr) {
      const size_t copied = packed_.copy(room.data(), room.size());
      packed_.remove_prefix(copied);
      return {buffer_.data(), copied};
    }
  }
  return {buffer_.data(), size()};
}

UnpackedFile::int_type UnpackedFile::underflow() {
  const size_t size = Read().size();
  setg(buffer_.data(), buffer_.data(), buffer_.data() + size);
  return size == 0 ? traits_type::eof() : traits_type::to_int_type(buffer_[0]);
}

}  // namespace siglane
