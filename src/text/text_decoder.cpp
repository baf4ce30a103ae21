#include "text/text_decoder.h"

#include <algorithm>
#include <array>
#include <utility>

namespace jetprof {
namespace {

constexpr uint32_t kReplacement = 0xFFFD;

// What web pages and word processors leave in pasted text, in UTF-8 and by number.
constexpr std::array<std::pair<std::string_view, uint32_t>, 4> kInvisible = {{
    {"\xEF\xBB\xBF", 0xFEFF},
    {"\xE2\x80\x8B", 0x200B},
    {"\xC2\xA0", 0xA0},
    {"\xE2\x80\xAF", 0x202F},
}};

constexpr auto is_plain = [](char byte) {
  return static_cast<uint8_t>(byte) < 0x80 && byte != '\r';
};

void append_utf8(uint32_t code, std::string& text) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<uint32_t, 4> kLead = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[extra] | code >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

}  // namespace

// Without a mark, the text is taken to start with ASCII, whose other bytes are zero.
void TextDecoder::detect() {
  const auto zero = [&](size_t i) { return i < pending_.size() && pending_[i] == '\0'; };
  const bool little_mark = pending_.starts_with("\xFF\xFE");
  const bool big_mark = pending_.starts_with("\xFE\xFF");
  unit_bytes_ = 1;
  if (zero(0) && zero(1) && pending_.size() >= 4 && !zero(3)) {
    unit_bytes_ = 4;
    big_endian_ = true;
  } else if (!zero(0) && (little_mark || zero(1)) && zero(2) && zero(3)) {
    unit_bytes_ = 4;
  } else if (little_mark || (!zero(0) && zero(1) && zero(3))) {
    unit_bytes_ = 2;
  } else if (big_mark || (zero(0) && !zero(1) && zero(2))) {
    unit_bytes_ = 2;
    big_endian_ = true;
  }
}

void TextDecoder::put(uint32_t code, std::string& text) {
  if (code == 0xFEFF || code == 0x200B) return;
  if (std::exchange(after_cr_, code == '\r') && code == '\n') return;
  if (code == '\r') code = '\n';
  if (code == 0xA0 || code == 0x202F) code = ' ';
  const bool is_valid = code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  append_utf8(is_valid ? code : kReplacement, text);
}

std::string TextDecoder::decode(bool at_end) {
  if (unit_bytes_ == 0) detect();
  const auto unit_at = [&](size_t place) {
    uint32_t code = 0;
    for (size_t i = 0; i < unit_bytes_; ++i) {
      code = code << 8 |
             static_cast<uint8_t>(pending_[place + (big_endian_ ? i : unit_bytes_ - 1 - i)]);
    }
    return code;
  };
  std::string text;
  text.reserve(pending_.size());
  size_t at = 0;
  // No character is longer than four bytes, so with four in hand none is split.
  while (pending_.size() - at >= (at_end ? unit_bytes_ : 4)) {
    if (unit_bytes_ == 1 && !after_cr_ && is_plain(pending_[at])) {
      const auto rest = std::string_view(pending_).substr(at);
      const auto plain =
          static_cast<size_t>(std::ranges::find_if_not(rest, is_plain) - rest.begin());
      text.append(rest, 0, plain);
      at += plain;
      continue;
    }
    uint32_t code = unit_at(at);
    size_t length = unit_bytes_;
    if (unit_bytes_ == 1 && code >= 0x80) {
      for (const auto& [bytes, number] : kInvisible) {
        if (pending_.compare(at, bytes.size(), bytes) != 0) continue;
        code = number;
        length = bytes.size();
      }
      if (length == 1) {
        text += pending_[at++];
        after_cr_ = false;
        continue;
      }
    } else if (unit_bytes_ == 2 && code >> 10 == 0xD800 >> 10 && pending_.size() - at >= 4 &&
               unit_at(at + 2) >> 10 == 0xDC00 >> 10) {
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit_at(at + 2) & 0x3FF);
      length = 4;
    }
    put(code, text);
    at += length;
  }
  pending_.erase(0, at);
  return text;
}

std::string TextDecoder::feed(std::string_view bytes) {
  pending_ += bytes;
  return pending_.size() < 4 ? std::string() : decode(false);
}

std::string TextDecoder::finish() { return decode(true); }

std::string decode_text(std::string_view bytes) {
  TextDecoder decoder;
  std::string text = decoder.feed(bytes);
  text += decoder.finish();
  return text;
}

}  // namespace jetprof
