#include "client/logs/text/labview.h"

#include "absl/strings/ascii.h"
#include "client/logs/words.h"
#include "control/rig/number.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr std::string_view kEndOfHeader = "***End_of_Header***";

// LabVIEW writes no thousands marks, so a comma in a number is a decimal mark.
std::string WithPoint(std::string_view cell) {
  std::string text(cell);
  const size_t comma = text.find(',');
  if (comma != text.npos && text.find_first_not_of("0123456789+-eE,:") == text.npos) {
    text[comma] = '.';
  }
  return text;
}

double Number(std::string_view cell) { return ParseNumber(WithPoint(cell)).value_or(NAN); }

std::string TimeText(double time) { return std::isfinite(time) ? FormatNumber(time) : ""; }

// Values that were saved with no time are dated at LabVIEW's epoch, the start of 1904.
bool IsUnset(std::optional<absl::Time> stamp) { return stamp && *stamp < absl::UnixEpoch(); }

// How much later `to` starts than `from`. Some writers let X run on through the file, and others
// start it again at each date and time.
double Advance(const auto& from, const auto& to) {
  const bool is_dated = from.stamp && to.stamp && !IsUnset(from.stamp) && !IsUnset(to.stamp);
  if (to.x0 > from.x0 || !is_dated || to.stamp == from.stamp) return to.x0 - from.x0;
  return absl::ToDoubleSeconds(*to.stamp - *from.stamp);
}

}  // namespace

char LabviewSeparator(std::span<const Line> head) {
  // The character after a tag, which a spreadsheet may have put in quotes.
  const auto after = [&](std::string_view tag) {
    for (const Line& line : head) {
      const size_t quoted = line.text.starts_with('"');
      const size_t end = tag.size() + 2 * quoted;
      if (line.text.substr(quoted).starts_with(tag))
        return end < line.text.size() ? line.text[end] : '\t';
    }
    return '\0';
  };
  if (after(kEndOfHeader) == 0 || after("X_Value") == 0) return 0;
  return after("Separator") != 0 ? after("Separator") : after("X_Value");
}

std::string LabviewTable::Tag(const std::string& name, size_t column) const {
  const auto row = tags_.find(name);
  return row != tags_.end() && column < row->second.size() ? row->second[column] : "";
}

absl::StatusOr<bool> LabviewTable::Take(Cells& cells) {
  if (std::ranges::all_of(cells, &std::string_view::empty)) return false;
  const std::string_view tag = cells[0];
  if (in_special_block_ || tag == "***Start_Special***") {
    in_special_block_ = tag != "***End_Special***";
    return false;
  }
  if (tag == kEndOfHeader) {
    in_header_ = false;
    starts_segment_ = true;
    return false;
  }
  in_header_ |= IsOneOf(tag, {"LabVIEW Measurement", "Notes", "Channels"}) ||
                tag.starts_with("Test_") || tag.starts_with("UUT_");
  const bool is_word = !tag.empty() && absl::ascii_isalpha(tag[0]);
  if (tag == "X_Value" || (in_header_ && is_word) ||
      (starts_segment_ && !tags_.contains("X_Value"))) {
    tags_[std::string(tag)].assign(cells.begin(), cells.end());
    return false;
  }
  if (std::exchange(starts_segment_, false)) RETURN_IF_ERROR(StartSegment(cells));
  Rewrite(cells);
  return true;
}

absl::Status LabviewTable::StartSegment(const Cells& first_row) {
  if (tags_.contains("Decimal_Separator") && Tag("Decimal_Separator", 1).empty()) {
    return absl::InvalidArgumentError(
        "commas are both the separator and the decimal mark. Have LabVIEW write tabs.");
  }
  const std::vector<std::string>& names = tags_.at("X_Value");
  has_x_for_each_ = std::ranges::count(names, "X_Value") > 1;
  const auto stated_x = [&](size_t c) { return c < first_row.size() ? Number(first_row[c]) : NAN; };
  channels_.clear();
  for (size_t c = 1; c < names.size(); ++c) {
    if (IsOneOf(names[c], {"X_Value", "Comment", ""})) continue;
    const double x0 = has_x_for_each_ ? stated_x(c - 1) : Number(Tag("X0", c));
    Channel channel = {c, Number(Tag("Samples", c)), std::isnan(x0) ? 0 : x0,
                       Number(Tag("Delta_X", c))};
    const std::string stamp = Tag("Date", c) + " " + WithPoint(Tag("Time", c));
    if (absl::Time time; absl::ParseTime("%Y/%m/%d %H:%M:%E*S", stamp, &time, nullptr)) {
      channel.stamp = time;
    } else if (stamp != " " && !columns_.empty() && !(stated_x(0) + shift_ > time_)) {
      return absl::InvalidArgumentError("the segment starts at " + Quoted(stamp) +
                                        ", which is not a date and time as LabVIEW writes them.");
    }
    channels_.push_back(channel);
  }
  if (channels_.empty()) return absl::InvalidArgumentError("the segment names no channels.");

  Channel main = *std::ranges::max_element(channels_, {}, &Channel::samples);
  for (Channel& channel : channels_) {
    channel.lead = Advance(main, channel);
    const bool has_timing = !(channel.samples <= 1) && channel.step > 0 &&
                            (!IsUnset(channel.stamp) || IsUnset(main.stamp));
    channel.is_apart =
        has_timing && (channel.step != main.step || std::abs(channel.lead) >= main.step / 2);
  }
  const bool has_x = !std::isnan(stated_x(0));
  if (has_x && !has_x_for_each_) main.x0 = stated_x(0);
  const double advance = columns_.empty() ? 0 : Advance(main_, main);
  if (!columns_.empty()) shift_ += advance - (main.x0 - main_.x0);
  main.start = main.x0 + shift_;
  // With no start of its own, or after a rounded Delta_X has overshot it, a segment follows on.
  if (!has_x && advance >= 0 && main.start <= time_) main.start = time_ + main_.step;
  main_ = main;
  row_ = 0;
  return NameColumns();
}

absl::Status LabviewTable::NameColumns() {
  const bool some_are_apart = std::ranges::any_of(channels_, &Channel::is_apart);
  adds_x_for_each_ |= some_are_apart && !has_x_for_each_;
  // A Delta_X of 1 is also what values with no timing get, so it does not vouch for seconds.
  std::string x_unit = Tag("X_Unit_Label", main_.column);
  if (x_unit.empty() && main_.step != 1) x_unit = "s";
  std::vector<LogColumn> columns;
  for (int c = 0; const std::string& name : tags_.at("X_Value")) {
    const bool is_channel = std::ranges::count(channels_, c, &Channel::column) > 0;
    if (adds_x_for_each_ && is_channel && c > 1) {
      columns.push_back({.header = "X_Value", .unit = x_unit});
    }
    const std::string unit = name == "X_Value" ? x_unit : Tag("Y_Unit_Label", c);
    columns.push_back({is_channel ? WithUnitInBrackets(name, unit) : name, ++c, unit});
  }
  while (columns.back().header.empty()) columns.pop_back();
  if (columns_.empty()) columns_ = columns;
  if (std::ranges::equal(columns, columns_, {}, &LogColumn::header, &LogColumn::header)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "this segment's channels differ from the first one's in their names, units or rates. Split "
      "the file above its header.");
}

void LabviewTable::Rewrite(Cells& cells) {
  // A row may end with the last channel that still has samples.
  while (cells.size() <= channels_.back().column &&
         std::ranges::all_of(channels_, [&](const Channel& channel) {
           return channel.column < cells.size() || channel.samples < main_.samples;
         })) {
    cells.emplace_back();
  }
  text_.resize(cells.size() + channels_.size());
  std::ranges::transform(cells, text_.begin(), WithPoint);
  const auto shift = [&](size_t c, double by) {
    if (const auto x = by == 0 ? std::nullopt : ParseNumber(text_[c])) text_[c] = TimeText(*x + by);
  };
  if (cells[0].empty() && !has_x_for_each_) {
    time_ = main_.start + row_ * main_.step;
    text_[0] = TimeText(time_);
  } else {
    time_ = Number(cells[0]) + shift_;
    if (!has_x_for_each_) shift(0, shift_);
  }
  for (size_t i = 0; i < channels_.size() && channels_[i].column < cells.size(); ++i) {
    Channel& channel = channels_[i];
    const bool is_empty = cells[channel.column].empty();
    if (has_x_for_each_) shift(channel.column - 1, shift_ + channel.lead - (channel.x0 - main_.x0));
    if (!adds_x_for_each_) continue;
    // Under one header for many writes, a short channel resumes where each write begins.
    if (row_ == 0 ||
        (channel.is_resting && !is_empty && row_ - channel.start_row >= channel.samples)) {
      channel.start = time_ + channel.lead;
      channel.start_row = row_;
    }
    channel.is_resting = is_empty;
    const double own = channel.start + (row_ - channel.start_row) * channel.step;
    if (i == 0 && !cells[0].empty() && std::isnan(time_)) continue;  // A faulty X stays in view.
    text_[i == 0 ? 0 : cells.size() + i] = is_empty ? "" : TimeText(channel.is_apart ? own : time_);
  }
  const size_t width = cells.size();
  cells.assign(text_.begin(), text_.begin() + width);
  for (size_t i = channels_.size(); adds_x_for_each_ && --i > 0;) {
    if (channels_[i].column < width)
      cells.insert(cells.begin() + channels_[i].column, text_[width + i]);
  }
  ++row_;
}

}  // namespace flyball
