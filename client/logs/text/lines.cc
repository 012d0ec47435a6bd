#include "client/logs/text/lines.h"

#include <uchardet/uchardet.h>
#include <unicode/ustring.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "client/logs/words.h"

namespace flyball {
namespace {

constexpr size_t kChunkBytes = 2 * kMaxLineBytes;
constexpr size_t kHeadLines = 2000;

std::string DetectEncoding(std::string_view bytes) {
  bytes = bytes.substr(0, 1 << 16);
  // The detector takes UTF-8 with a single accent, as in many a header, for another encoding.
  UErrorCode error = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), bytes.find_last_of("\r\n") + 1, &error);
  if (error != U_INVALID_CHAR_FOUND) return "UTF-8";
  const std::unique_ptr<uchardet, void (*)(uchardet_t)> detector(uchardet_new(), uchardet_delete);
  uchardet_handle_data(detector.get(), bytes.data(), bytes.size());
  uchardet_data_end(detector.get());
  const std::string name = uchardet_get_charset(detector.get());
  return name.empty() ? "UTF-8" : name;
}

// Explains the files that people most often mistake for logs.
std::string WhyNotText(std::string_view bytes, std::string_view text) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    return "is a workbook or an archive. Save or unpack it as CSV";
  }
  if (bytes.starts_with("\x1F\x8B")) return "is compressed. Unpack it first";
  if (bytes.starts_with("MATLAB ")) return "is a MATLAB file. Give it a name that ends in .mat";
  const std::string_view start = text.substr(0, 4096);
  if (std::ranges::count_if(start, [](char c) { return c >= 0 && c < '\t'; }) * 8 > start.size()) {
    return "is not text. Export it as CSV, or name its encoding, as in --encoding utf-16le";
  }
  return "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<LineReader>> LineReader::Open(const std::string& path,
                                                             std::string encoding) {
  auto reader = std::make_unique<LineReader>();
  reader->path_ = path;
  reader->file_.reset(std::fopen(path == "-" ? "/dev/stdin" : path.c_str(), "rbe"));
  if (!reader->file_) {
    return absl::NotFoundError(absl::StrFormat("Cannot open %s: %s.", path, std::strerror(errno)));
  }
  std::error_code unknown_size;
  reader->file_size_ = std::filesystem::file_size(path, unknown_size);
  reader->ReadBytes();
  if (!reader->status_.ok()) return reader->status_;

  reader->encoding_ = encoding.empty() ? DetectEncoding(reader->bytes_) : std::move(encoding);
  UErrorCode error = U_ZERO_ERROR;
  reader->source_.adoptInstead(ucnv_open(reader->encoding_.c_str(), &error));
  reader->utf8_.adoptInstead(ucnv_open("UTF-8", &error));
  if (U_FAILURE(error)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("Cannot read %s as %s. Name its encoding, as in --encoding windows-1252.",
                        path, Quoted(reader->encoding_)));
  }
  reader->Decode();
  if (const std::string why = WhyNotText(reader->bytes_, reader->text_); !why.empty()) {
    return absl::InvalidArgumentError(absl::StrFormat("%s %s.", path, why));
  }
  reader->TakeHead();
  if (!reader->status_.ok()) return reader->status_;
  return reader;
}

void LineReader::ReadBytes() {
  bytes_.resize(bytes_read_ == 0 ? std::min<uintmax_t>(kChunkBytes - 1, file_size_) + 1 : 1 << 18);
  const size_t count = std::fread(bytes_.data(), 1, bytes_.size(), file_.get());
  at_end_ = count < bytes_.size();
  bytes_.resize(count);
  bytes_read_ += count;
  if (std::ferror(file_.get()) != 0) {
    status_ = absl::InvalidArgumentError(
        absl::StrFormat("Cannot read %s: %s.", path_, std::strerror(errno)));
  }
}

void LineReader::Decode() {
  text_.erase(0, std::exchange(position_, 0));
  const size_t kept = text_.size();
  text_.resize(kept + 4 * bytes_.size() + 16);
  char* target = text_.data() + kept;
  const char* source = bytes_.data();
  // The target always has room, so nothing stays in the pivot between calls.
  UChar pivot[1024];
  UChar* pivot_read = pivot;
  UChar* pivot_write = pivot;
  UErrorCode error = U_ZERO_ERROR;
  ucnv_convertEx(utf8_.getAlias(), source_.getAlias(), &target, text_.data() + text_.size(),
                 &source, source + bytes_.size(), pivot, &pivot_read, &pivot_write, std::end(pivot),
                 /*reset=*/false, /*flush=*/at_end_, &error);
  text_.resize(target - text_.data());
}

void LineReader::TakeHead() {
  if (text_.starts_with("\uFEFF")) position_ = 3;
  for (Line line; head_.size() < kHeadLines && Cut(line);) head_.push_back(line);
}

// Takes the next line out of the decoded text, if all of it is there.
bool LineReader::Cut(Line& line) {
  const char* const begin = text_.data() + position_;
  const char* const limit = text_.data() + text_.size();
  const char* end = begin + std::strcspn(begin, "\r\n");
  while (end < limit && *end == '\0') end += 1 + std::strcspn(end + 1, "\r\n");
  if (end - begin > kMaxLineBytes) {
    status_ = absl::InvalidArgumentError(
        absl::StrFormat("%s:%d: the line is longer than 1 MiB. A log has one sample on each line.",
                        path_, line_number_ + 1));
    return false;
  }
  // Python's csv module writes CR CR LF on Windows.
  const std::string_view ending(end, std::min<size_t>(limit - end, 3));
  if (begin == limit || (ending.size() < 3 && !at_end_)) return false;
  const size_t skip = ending == "\r\r\n" ? 3 : ending.starts_with("\r\n") ? 2 : !ending.empty();
  line = {++line_number_, {begin, end}, skip > 0};
  position_ = end + skip - text_.data();
  return true;
}

bool LineReader::Next(Line& line) {
  if (replayed_ < head_.size()) {
    line = head_[replayed_++];
    return true;
  }
  while (status_.ok() && !Cut(line)) {
    if (at_end_ || !status_.ok()) return false;
    ReadBytes();
    Decode();
  }
  return status_.ok();
}

double LineReader::Progress() const {
  return at_end_ ? 1 : static_cast<double>(bytes_read_) / std::max(file_size_, bytes_read_);
}

}  // namespace flyball
