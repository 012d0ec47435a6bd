#include "client/logs/table_writer.h"

#include <sys/mman.h>

#include <cmath>
#include <cstdio>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "client/logs/log.h"
#include "client/logs/mat_file.h"
#include "client/logs/words.h"
#include "control/rig/number.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

class CsvWriter : public TableWriter {
 public:
  // No file means standard output.
  CsvWriter(std::optional<AtomicFile> file, const std::vector<std::string>& names)
      : file_(std::move(file)), text_(CsvHeader(names)) {}

  absl::Status Write(std::span<const std::span<const double>> columns) override {
    for (size_t row = 0; !columns.empty() && row < columns[0].size(); ++row) {
      for (const std::span<const double> column : columns) {
        if (!std::isnan(column[row])) AppendNumber(column[row], text_);
        text_ += ',';
      }
      text_.back() = '\n';
    }
    const std::string text = std::exchange(text_, "");
    if (file_) return file_->Write(text);
    if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size()) return absl::OkStatus();
    return FileError("write", "to standard output");
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(Write({}));
    return file_ ? file_->Commit() : absl::OkStatus();
  }

 private:
  std::optional<AtomicFile> file_;
  std::string text_;
};

using ScratchFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

ScratchFile NewScratchFile() { return {std::tmpfile(), std::fclose}; }

absl::Status ScratchError() { return FileError("write", "a temporary file"); }

// Builds a MATLAB file out of sight, since matio needs a file in which it can seek.
class MatDraft {
 public:
  MatDraft() {
    TakeMatComplaint();
    if (!scratch_) return;
    const std::string path = absl::StrCat("/proc/self/fd/", fileno(scratch_.get()));
    file_.reset(Mat_CreateVer(path.c_str(), "MATLAB 5.0 MAT-file, from Flyball", MAT_FT_MAT5));
  }

  // `values` are column by column.
  absl::Status Add(const std::string& name, size_t rows, size_t columns, void* values) {
    const size_t bytes = rows * columns * sizeof(double);
    if (bytes > INT32_MAX - 1000) {
      return absl::OutOfRangeError("A MATLAB variable holds at most 2 GB. Export a range, or CSV.");
    }
    size_t sizes[] = {rows, columns};
    const MatVariable variable(Mat_VarCreate(VariableName(name).c_str(), MAT_C_DOUBLE, MAT_T_DOUBLE,
                                             2, sizes, values, MAT_F_DONT_COPY_DATA));
    if (!file_ || !variable ||
        Mat_VarWrite(file_.get(), variable.get(), MAT_COMPRESSION_NONE) != 0) {
      return ScratchError();
    }
    bytes_ += bytes;
    return absl::OkStatus();
  }

  absl::Status CopyTo(AtomicFile& target) {
    file_.reset();
    if (!scratch_) return ScratchError();
    std::string buffer(1 << 16, '\0');
    size_t copied = 0;
    while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), scratch_.get())) {
      RETURN_IF_ERROR(target.Write({buffer.data(), count}));
      copied += count;
    }
    // matio does not notice a full disk.
    return copied < bytes_ ? ScratchError() : target.Commit();
  }

 private:
  // A name that MATLAB accepts, and that no other variable has.
  std::string VariableName(std::string name) {
    std::ranges::replace_if(name, std::not_fn(absl::ascii_isalnum), '_');
    if (name.empty() || !absl::ascii_isalpha(name[0])) name.insert(0, "x");
    name.resize(std::min<size_t>(name.size(), 58));
    std::string unique = name;
    for (int n = 2; !names_.insert(unique).second; ++n) unique = absl::StrCat(name, "_", n);
    return unique;
  }

  ScratchFile scratch_ = NewScratchFile();
  MatFile file_;
  std::set<std::string> names_;
  size_t bytes_ = 0;
};

// A MATLAB file holds one column after another, so each waits in a file of its own.
class MatWriter : public TableWriter {
 public:
  MatWriter(AtomicFile file, std::vector<std::string> names)
      : file_(std::move(file)), names_(std::move(names)) {}

  absl::Status Write(std::span<const std::span<const double>> columns) override {
    for (size_t c = 0; c < columns.size(); ++c) {
      if (c == spills_.size()) spills_.push_back(NewScratchFile());
      const auto bytes = std::as_bytes(columns[c]);
      if (!spills_[c] || !WriteAll(fileno(spills_[c].get()),
                                   {reinterpret_cast<const char*>(bytes.data()), bytes.size()})) {
        return ScratchError();
      }
    }
    if (!columns.empty()) rows_ += columns[0].size();
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    MatDraft draft;
    const size_t bytes = rows_ * sizeof(double);
    for (size_t c = 0; c < names_.size(); ++c) {
      void* values = rows_ == 0
                         ? nullptr
                         : mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fileno(spills_[c].get()), 0);
      if (values == MAP_FAILED) return ScratchError();
      const absl::Status added = draft.Add(names_[c], rows_, 1, values);
      if (values != nullptr) munmap(values, bytes);
      RETURN_IF_ERROR(added);
    }
    return draft.CopyTo(file_);
  }

 private:
  AtomicFile file_;
  std::vector<std::string> names_;
  std::vector<ScratchFile> spills_;
  size_t rows_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableWriter>> CreateTableWriter(
    const std::string& path, const std::vector<std::string>& names) {
  if (path.empty() || path == "-") return std::make_unique<CsvWriter>(std::nullopt, names);
  ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  if (HasMatExtension(path)) return std::make_unique<MatWriter>(std::move(file), names);
  return std::make_unique<CsvWriter>(std::move(file), names);
}

absl::Status WriteMatFile(const std::string& path, const std::vector<NamedMatrix>& matrices) {
  ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  MatDraft draft;
  for (const auto& [name, rows, columns, values] : matrices) {
    std::vector<double> by_columns(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      by_columns[i % columns * rows + i / columns] = values[i];
    }
    RETURN_IF_ERROR(draft.Add(name, rows, columns, by_columns.data()));
  }
  return draft.CopyTo(file);
}

std::string CsvCell(std::string_view text) {
  std::string plain(text);
  std::erase_if(plain, [](char c) { return absl::ascii_iscntrl(c) && c != '\t' && c != '\n'; });
  // A spreadsheet that expects another separator ignores our quotes, and starts a cell at each.
  std::string cell;
  for (std::string_view rest = plain; !rest.empty();) {
    const size_t end = std::min(rest.find_first_of(";\t\n"), rest.size());
    const std::string_view part = Trim(rest.substr(0, end));
    if (part.find_first_of("=+-@") == 0 && !ParseNumber(part)) cell += '\'';
    cell += rest.substr(0, end + 1);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  if (cell.find_first_of(",;\"\t\n") == cell.npos && !cell.starts_with('#')) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

std::string CsvHeader(const std::vector<std::string>& names) {
  std::string line;
  for (const std::string& name : names) {
    line += CsvCell(name) + (&name == &names.back() ? '\n' : ',');
  }
  return line;
}

}  // namespace flyball
